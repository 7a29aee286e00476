// The program's present state. Every part of the page is drawn from this, and from nothing remembered.
import { ask, call, repeat } from "./requests.js";
import { isShown } from "./dom.js";

export const STALE_MS = 2000;
export let state = null;
const listeners = [];
let heardAt = performance.now();
let newest = 0;

export const silentMs = () => performance.now() - heardAt;
export const onState = (listener) => listeners.push(listener);

async function refresh() {
  const askedAt = performance.now();
  const news = await (await ask("state", { patienceMs: 2 * STALE_MS })).json();
  if (askedAt < newest) return;
  const names = (own) => JSON.stringify(own.cameras.map((camera) => camera.name));
  if (state && names(news) !== names(state)) return location.reload();
  [state, newest, heardAt] = [news, askedAt, performance.now()];
  for (const listener of listeners) listener(state);
}

// For what is too large to come with each state: it is fetched while `element` shows, if the rig has changed.
export function onRevision(element, request, use) {
  let had = null;
  let isBusy = false;
  onState(async ({ rig }) => {
    const asked = rig && isShown(element) && request();
    const wanted = JSON.stringify([rig?.revision, asked]);
    if (!asked || isBusy || had === wanted) return;
    isBusy = true;
    try {
      use(await call(...asked), asked[1]);
      had = wanted;
    } catch (error) {
      use(null, asked[1], error);
    }
    isBusy = false;
  });
}

// For measurements that take a while. `element` turns grey if the last is older than it should be.
export function whileShown(element, everyMs, action, use) {
  let [shownAt, tookMs] = [0, 0];
  repeat(everyMs, async () => {
    const askedAt = performance.now();
    if (!isShown(element) || !state?.rig) return;
    const result = await call(action).catch((error) => error);
    [shownAt, tookMs] = [performance.now(), performance.now() - askedAt];
    use(result instanceof Error ? null : result, result);
  });
  setInterval(() => element.classList.toggle("stale", performance.now() - shownAt > STALE_MS + Math.min(tookMs, 5000)), 250);
}

for (const event of ["acted", "hashchange"]) addEventListener(event, () => refresh().catch(() => {}));
queueMicrotask(() => repeat(500, refresh));
