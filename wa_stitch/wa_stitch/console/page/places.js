// Heights and rough places, as a tape measure gives them.
import { attempt, call } from "./requests.js";
import { find, keyed, make, render, setText } from "./dom.js";
import { onRevision } from "./state.js";

const form = find("#places");
const FIELDS = { height: "Height, m", forward: "Forward, m", left: "Left, m", yaw: "° to the right", down: "° down" };
const CAR = [
  [/front/i, { height: 0.7, forward: 2.2, left: 0, yaw: 0, down: 25 }],
  [/right/i, { height: 1, forward: 0.6, left: -1, yaw: 90, down: 40 }],
  [/back|rear/i, { height: 0.9, forward: -2.2, left: 0, yaw: 180, down: 30 }],
  [/left/i, { height: 1, forward: 0.6, left: 1, yaw: -90, down: 40 }],
];
const say = (text) => setText(find("[role=status]", form), text);

// A hint's position has x to the right, y down and z forward.
const fromHint = ({ height_m, position_m, yaw_deg, pitch_deg }) => ({
  height: height_m,
  forward: position_m?.[2],
  left: position_m && 0 - position_m[0],
  yaw: yaw_deg,
  down: pitch_deg === undefined ? undefined : 0 - pitch_deg,
});

function toHint(row) {
  const { height, forward, left, yaw, down } = Object.fromEntries(
    [...row.querySelectorAll("input")].filter(({ value }) => value.trim()).map(({ name, value }) => {
      const number = Number(value.replace(",", ".").replace("−", "-"));
      if (!Number.isFinite(number)) throw new Error(`${row.camera}: "${value}" is not a plain number.`);
      return [name, number];
    }),
  );
  if (height <= 0) throw new Error(`${row.camera}: its height must be above the ground.`);
  const hasPlace = forward !== undefined || left !== undefined;
  if (hasPlace && [height, forward, left].includes(undefined))
    throw new Error(`${row.camera}: a place needs a height, and how far forward and left it is.`);
  if (down !== undefined && yaw === undefined) throw new Error(`${row.camera}: also give how far it is turned.`);
  return { height_m: height, position_m: hasPlace ? [0 - left, -height, forward] : undefined, yaw_deg: yaw, pitch_deg: down && -down };
}

function row([camera, values]) {
  const inputs = Object.entries(FIELDS).map(([name, label]) =>
    make("label", {}, label, keyed(camera + name, make("input", { name, value: values[name] ?? "", ariaLabel: `${camera}: ${label}` }))),
  );
  return make("article", { camera }, make("b", {}, camera), make("div", { className: "fields narrow" }, ...inputs));
}

onRevision(
  form,
  () => ["setup"],
  (setup) => {
    if (!setup) return;
    const rows = Object.entries(setup.cameras).map(([camera, hint]) => [camera, fromHint(hint)]);
    render(find(".list", form), rows, () => rows.map(row));
  },
);
form.oninput = () => say("Not saved yet.");
form.onsubmit = async (event) => {
  event.preventDefault();
  if (!(await attempt(() => call("set_places", { places: [...form.querySelectorAll("article")].map(toHint) })))) return;
  for (const input of form.querySelectorAll("input")) delete input.dataset.typed;
  say("");
};
find("#usual").onclick = () => {
  const rows = [...form.querySelectorAll("article")];
  const isNamed = rows.every(({ camera }) => CAR.some(([side]) => side.test(camera)));
  rows.forEach((own, index) => {
    const [, values] = isNamed ? CAR.find(([side]) => side.test(own.camera)) : CAR[index % CAR.length];
    for (const input of own.querySelectorAll("input")) [input.value, input.dataset.typed] = [values[input.name], ""];
  });
  say("Not saved yet. Change each number to your own.");
};
