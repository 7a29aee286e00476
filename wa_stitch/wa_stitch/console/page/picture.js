// The large picture: any view or camera, with its seams and cameras marked.
import { button, find, rate, render, setText, shape } from "./dom.js";
import { onRevision, onState, state, whileShown } from "./state.js";
import { Viewer } from "./viewer.js";

export const viewer = new Viewer(find("#viewer"));
// A view's name, or a camera's number.
export let shown = "panorama";
let marks = null;
let qualities = [];

export function show(what) {
  shown = what;
  dispatchEvent(new Event("acted"));
}

const isView = () => typeof shown === "string";
const sameCameras = (a, b) => a.cameras.every((name) => b.cameras.includes(name));

function showTabs({ rig, cameras }) {
  const views = Object.keys(rig?.views ?? { panorama: null });
  if (rig && isView() && !views.includes(shown)) shown = "panorama";
  const tabs = [...views.map((name) => [name, name]), ...cameras.map(({ name }, index) => [`Camera ${name}`, index])];
  render(find("#tabs"), [tabs, shown], () =>
    tabs.map(([text, what]) => Object.assign(button(text, text, () => show(what)), { ariaPressed: what === shown })),
  );
}

function jumpButton(text, point, level) {
  const jump = () => viewer.lookAt(point, Math.max(1, viewer.element.clientHeight / (viewer.size?.[1] ?? Infinity)));
  return Object.assign(button(text, text.split(":")[0], jump), { className: level ? `status ${level}` : "" });
}

function showMarks() {
  const { seams, cameras } = marks?.view === shown && state.rig?.has_rig ? marks : { seams: [], cameras: [] };
  const judged = seams.map((seam) => ({
    ...(qualities.find((own) => sameCameras(own, seam)) ?? { level: "unknown", message: "not measured" }),
    ...seam,
  }));
  // Names shrink where they would run into each other.
  const room = (1.3 * (viewer.size?.[0] ?? 0)) / cameras.length;
  render(viewer.marks, [judged, cameras, room], () => [
    ...judged.map(({ line, level }) => shape("polyline", { points: line.join(" "), class: level })),
    ...cameras.map(({ name, at: [x, y] }) => shape("text", { x, y, style: `--room: ${room / name.length}px` }, name)),
  ]);
  // A seam may lie in several pieces, of which the longest comes first.
  const longest = judged
    .filter((seam, index) => judged.findIndex((own) => sameCameras(own, seam)) === index)
    .sort((a, b) => a.line[0][0] - b.line[0][0]);
  render(find("#jumps"), [longest, cameras], () => [
    ...longest.map(({ cameras, line, level, message }) =>
      jumpButton(`${cameras.join(" | ")}: ${message}`, line[line.length >> 1], level),
    ),
    ...cameras.map(({ name, at }) => jumpButton(name, at)),
  ]);
}

onState(() => {
  showTabs(state);
  viewer.show(isView() ? `views/${encodeURIComponent(shown)}` : `cameras/${shown}`);
  const figures = isView() ? state.views[shown] : state.cameras[shown];
  setText(find("#figures"), figures ? rate(figures) : "");
  find("#jumps").hidden = !(isView() && state.rig?.has_rig);
  showMarks();
});
onRevision(
  viewer.element,
  () => isView() && state.rig.has_rig && ["marks", { view: shown }],
  (found, { view }) => (marks = found && { view, ...found }),
);
whileShown(find("#jumps"), 1000, "seams", (seams) => (qualities = seams ?? []));
