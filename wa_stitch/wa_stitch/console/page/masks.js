// Painting over what a camera must not show.
import { act } from "./requests.js";
import { find, render, shape } from "./dom.js";
import { onRevision, onState } from "./state.js";
import { Viewer } from "./viewer.js";

const viewer = new Viewer(find("#mask-viewer"), { everyMs: 200 });
const chosen = find("#mask-camera");
let mask = null;
let stroke = [];

const radiusPx = () => find("#brush-size").value / viewer.scale;
const brush = {
  tap: (point) => stroke.push(point),
  drag(from, to) {
    stroke.push(...(stroke.length ? [to] : [from, to]));
    viewer.sketch.replaceChildren(shape("polyline", { points: stroke.join(" "), class: "stroke", style: `stroke-width: ${2 * radiusPx()}px` }));
  },
  async end() {
    if (!stroke.length) return;
    const hides = find("#brush").value === "hide";
    await act("paint", { camera: chosen.value, size: viewer.size, stroke: stroke.splice(0), radius_px: radiusPx(), hides });
    if (!stroke.length) viewer.sketch.replaceChildren();
  },
};

onState(({ cameras }) => {
  if (!chosen.length) chosen.append(...cameras.map(({ name }) => new Option(name, name)));
  viewer.show(`cameras/${chosen.selectedIndex}`);
  viewer.tool = find("#brush").value === "look" ? {} : brush;
  showMask();
});

function showMask() {
  const layers = mask?.camera === chosen.value && viewer.size ? mask.layers : {};
  // Outlines are in thousandths of the frame.
  const transform = viewer.size ? `scale(${viewer.size.map((side) => side / 1000)})` : "";
  render(viewer.marks, [layers, transform], () =>
    Object.entries(layers).map(([name, outlines]) =>
      shape("path", { d: outlines.map((outline) => `M${outline}Z`).join(""), transform, class: name }),
    ),
  );
}

onRevision(
  viewer.element,
  () => ["mask", { camera: chosen.value }],
  (layers, { camera }) => {
    mask = layers && { camera, layers };
    showMask();
  },
);
chosen.onchange = find("#brush").onchange = () => dispatchEvent(new Event("acted"));
find("#clear-mask").onclick = () => act("clear_mask", { camera: chosen.value });
