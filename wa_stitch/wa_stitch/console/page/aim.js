// Every camera, and how much each pair overlaps. It needs no rig.
import { find, make, note, rate, render, setText } from "./dom.js";
import { onState, whileShown } from "./state.js";
import { Viewer } from "./viewer.js";

function cameraFigure({ name }, index) {
  const screen = make("div", { className: "small", ariaLabel: `Camera ${name}` });
  new Viewer(screen, { everyMs: 200, isFixed: true }).show(`cameras/${index}`);
  const caption = make("figcaption", { className: "caption" }, make("b", {}, name), make("span"));
  return make("figure", {}, screen, caption, make("p"));
}

function overlapRow({ cameras, share, level, message }) {
  const percent = share ? `${Math.round(100 * share)}%. ` : "";
  const row = note({ name: cameras.join(" and "), level, message: percent + message });
  if (share) row.append(make("meter", { value: share, ariaHidden: true }));
  return row;
}

onState(({ cameras }) => {
  if (!find("#cameras").children.length) find("#cameras").append(...cameras.map(cameraFigure));
  cameras.forEach((camera, index) => {
    const figure = find("#cameras").children[index];
    setText(find("figcaption span", figure), rate(camera));
    setText(find("p", figure), camera.message.replace(`${camera.name}: `, ""));
    find("p", figure).className = `status ${camera.level}`;
  });
});
whileShown(find("#overlaps"), 1000, "aim", (rows, error) =>
  render(find("#overlaps"), rows ?? error.message, () =>
    rows ? rows.map(overlapRow) : [note({ name: "", level: "error", message: error.message })],
  ),
);
