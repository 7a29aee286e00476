// Requests to the program, and its token.
import { find, setText } from "./dom.js";

const login = find("#login");
const refusal = find("#refusal");
const REFUSAL_MS = 15000;
let refusalTimer;

export async function ask(path, { body, patienceMs = 5000 } = {}) {
  const token = sessionStorage.token;
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { "X-Console-Token": token || "none" },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(patienceMs),
  }).catch(() => {
    throw new Error("The program did not answer. Check that it runs, and the network.");
  });
  if (response.status === 401 && !login.open && token === sessionStorage.token) {
    find(".status", login).hidden = !token;
    login.showModal();
  }
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const call = async (action, body = {}) => (await ask(action, { body, patienceMs: 60000 })).json();

// What the operator asked for shows in the next state. Only a refusal has words, and those soon go.
export async function attempt(job) {
  refusal.hidden = true;
  clearTimeout(refusalTimer);
  try {
    await job();
    return true;
  } catch (error) {
    setText(find("span", refusal), error.message);
    refusal.hidden = false;
    refusalTimer = setTimeout(() => (refusal.hidden = true), REFUSAL_MS);
    return false;
  } finally {
    dispatchEvent(new Event("acted"));
  }
}

export const act = (action, body) => attempt(() => call(action, body));

// A hidden page asks for nothing, which lets the server rest.
export async function repeat(everyMs, job) {
  for (;;) {
    const due = new Promise((done) => setTimeout(done, everyMs));
    if (!document.hidden && !login.open) await job().catch(() => {});
    await due;
  }
}

find("button", refusal).onclick = () => (refusal.hidden = true);
login.onclose = () => (sessionStorage.token = find("input", login).value.trim().replace(/[^ -~]/g, ""));
addEventListener("click", (event) => event.target.closest?.("[aria-disabled=true]") && event.stopPropagation(), true);
