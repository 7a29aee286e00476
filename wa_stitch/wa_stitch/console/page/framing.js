// Changing the view in sight: by hand, or by its settings.
import { act, ask } from "./requests.js";
import { find, make, setEnabled, setText, shape } from "./dom.js";
import { show, shown, viewer } from "./picture.js";
import { onState, state } from "./state.js";

const GUIDES = {
  look: "Drag, pinch or scroll to look. The arrows, + and − do too.",
  drag: "Drag the picture to turn the view, or hold Shift with the arrows.",
  level: "Tap two points on the horizon, or on one upright edge. Enter taps the middle.",
  crop: "Tap two opposite corners of the part to keep. Enter taps the middle.",
};
const NEW_VIEWS = { planar: { size: "1280x720", fov_deg: "90x0" } };
let tool = "look";
let fields = null;

// One request at a time, so that a slow link sums the steps and builds no delay.
function dragTool() {
  let [shift, isBusy] = [[0, 0], false];
  return {
    async drag(from, to) {
      shift = shift.map((sum, axis) => sum + to[axis] - from[axis]);
      while (!isBusy && shift.some(Boolean)) {
        const points = [to.map((value, axis) => value - shift[axis]), to];
        [shift, isBusy] = [[0, 0], true];
        await act("gesture", { view: shown, kind: "drag", points });
        isBusy = false;
      }
    },
  };
}

function twoPointTool(kind) {
  let first = null;
  return {
    tap(point) {
      if (!first) return viewer.sketch.append(shape("circle", { cx: (first = point)[0], cy: point[1], r: 6 / viewer.scale, class: "point" }));
      act("gesture", { view: shown, kind, points: [first, point] });
      choose("look");
    },
  };
}

function choose(name) {
  tool = name;
  viewer.sketch.replaceChildren();
  viewer.tool = name === "look" ? {} : name === "drag" ? dragTool() : twoPointTool(name);
  for (const button of document.querySelectorAll("[data-tool]")) button.ariaPressed = button.dataset.tool === name;
  setText(find("#guide"), GUIDES[name]);
}

function control({ name, help, choices }) {
  const input = make(choices.length ? "select" : "input", { name }, ...choices.map((choice) => new Option(choice)));
  input.onchange = () => act("change_view", { view: shown, changes: { [name]: input.value } });
  return make("label", { title: help }, name, input);
}

async function showSettings(view) {
  if (!fields) {
    const found = await (await ask("view_fields")).json();
    find("#settings").replaceChildren(...(fields = found).map(control));
  }
  for (const { name, unused } of fields) {
    const input = find(`#settings [name=${name}]`);
    input.parentElement.hidden = unused.includes(view.projection);
    if (input !== document.activeElement) input.value = typeof view[name] === "number" ? +view[name].toFixed(3) : view[name];
  }
}

onState(({ rig }) => {
  const view = typeof shown === "string" && rig?.has_rig && rig.views[shown];
  find("#framing").hidden = !view;
  if (!view) return tool === "look" || choose("look");
  const isOfGround = ["top", "bowl"].includes(view.projection);
  for (const name of ["level", "crop"]) find(`[data-tool=${name}]`).hidden = isOfGround;
  find("#remove").hidden = shown === "panorama";
  setEnabled(find("#save"), rig.has_unsaved_views);
  setText(find("#unsaved"), rig.has_unsaved_views ? "Changes are lost at a restart, unless saved." : "Nothing has changed.");
  showSettings(view).catch(() => {});
});

for (const button of document.querySelectorAll("[data-tool]"))
  button.onclick = () => {
    choose(button.dataset.tool);
    viewer.element.focus();
  };
find("#afresh").onclick = () => act("frame_afresh", { view: shown });
find("#save").onclick = () => act("save_views");
find("#remove").onclick = () => act("change_view", { view: shown, changes: null }).then(() => find("#tabs button").focus());
find("#add").onclick = async () => {
  const projection = find("#new-kind").value;
  const view = find("#new-name").value.trim() || (projection === "planar" ? "virtual" : projection);
  const changes = { projection, ...NEW_VIEWS[projection] };
  if (Object.hasOwn(state.rig.views, view) || (await act("change_view", { view, changes }))) show(view);
};
choose("look");
