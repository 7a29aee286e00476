// The top view, and spots on the ground that two cameras see.
import { act } from "./requests.js";
import { button, find, make, render, setEnabled, setText, shape } from "./dom.js";
import { onRevision, onState } from "./state.js";
import { Viewer } from "./viewer.js";

const MAGNIFICATION = 6;
const top = new Viewer(find("#top-viewer"), { everyMs: 300 });

// One camera, with a magnifier on the spot that was tapped.
class Spot {
  point = null;

  constructor(cameras, index) {
    const side = index ? "Second" : "First";
    this.chosen = make("select", { ariaLabel: `${side} camera` }, ...cameras.map(({ name }) => new Option(name, name)));
    this.chosen.selectedIndex = index;
    this.chosen.onchange = () => this.set(null);
    this.whole = new Viewer(make("div", { ariaLabel: `${side} camera's picture` }), { everyMs: 400 });
    this.magnifier = new Viewer(make("div", { className: "small", ariaLabel: `${side} magnifier` }), { everyMs: 400 });
    this.whole.tool = this.magnifier.tool = { tap: (point) => this.set(point) };
    this.figure = make("figure", {}, this.chosen, this.whole.element, this.magnifier.element);
    this.set(null);
  }

  set(point) {
    const isInside = point?.every((value, axis) => value >= 0 && value < this.whole.size[axis]);
    this.point = isInside ? point.map((value) => +value.toFixed(1)) : null;
    this.magnifier.element.hidden = !this.point;
    for (const viewer of [this.whole, this.magnifier]) {
      viewer.show(`cameras/${this.chosen.selectedIndex}`);
      const cross = `M${this.point}m-20,0h17m6,0h17m-20,-20v17m0,6v17`;
      viewer.sketch.replaceChildren(...(this.point ? [shape("path", { d: cross, class: "point" })] : []));
    }
    if (this.point) this.magnifier.lookAt(this.point, MAGNIFICATION);
    showWhatIsMissing();
  }
}
let spots = [];

function showWhatIsMissing() {
  const [first, second] = spots;
  const missing = first?.chosen.value === second?.chosen.value ? "Choose two different cameras."
    : first.point && second.point ? "" : "Tap the spot in both pictures first.";
  setEnabled(find("#add-point"), !missing);
  setText(find("#no-point"), missing);
}

function pointRow(pixels) {
  const text = Object.entries(pixels).map(([camera, point]) => `${camera} at ${point.join(", ")}`).join(" and ");
  const remove = button("Remove", text, () => act("remove_ground_point", { pixels }));
  return make("p", { className: "status row" }, text, remove);
}

onState(({ rig, cameras }) => {
  if (!spots.length) {
    spots = [0, 1].map((index) => new Spot(cameras, index));
    find("#spots").append(...spots.map((spot) => spot.figure));
    showWhatIsMissing();
  }
  const name = rig?.has_ground && Object.keys(rig.views).find((own) => rig.views[own].projection === "top");
  top.element.hidden = !name;
  find("#add-top").hidden = Boolean(name);
  if (name) top.show(`views/${name}`);
  setEnabled(find("#add-top"), Boolean(rig?.has_ground));
  setText(find("#no-top"), rig?.has_ground ? "" : "The rig does not know the ground yet. Give a height, and calibrate.");
});
onRevision(
  find("#spots"),
  () => ["setup"],
  (setup) => render(find("#points"), setup?.ground_points ?? [], (points) => points.map(pointRow)),
);
find("#add-top").onclick = () => act("change_view", { view: "top", changes: { projection: "top" } });
find("#add-point").onclick = async () => {
  const pixels = Object.fromEntries(spots.map(({ chosen, point }) => [chosen.value, point]));
  if (await act("add_ground_point", { pixels })) for (const spot of spots) spot.set(null);
};
