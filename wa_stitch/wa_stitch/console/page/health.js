// The line that is always in view, and the list behind it.
import { find, note, render, setText } from "./dom.js";
import { onState, silentMs, STALE_MS, state } from "./state.js";

const SEVERITY = ["error", "warn", "ok"];

// At one level, a camera comes first, since its fault causes the others.
const worstFirst = ({ cameras, notes }) =>
  [...cameras, ...notes]
    .map(({ name, level, message }) => ({ name, level, message: message.replace(`${name}: `, "") }))
    .sort((a, b) => SEVERITY.indexOf(a.level) - SEVERITY.indexOf(b.level));

function summary() {
  if (silentMs() > STALE_MS) {
    const seconds = Math.round(silentMs() / 1000);
    return ["error", `No word from the program for ${seconds} s, so all below is stale. Check it, and the network.`];
  }
  if (!state) return ["unknown", "Connecting."];
  const [worst, ...others] = worstFirst(state).filter(({ level }) => level !== "ok");
  if (worst) return [worst.level, `${others.length ? `(1 of ${others.length + 1}) ` : ""}${worst.name}: ${worst.message}`];
  const outputs = Object.entries(state.outputs).map(([name, isOn]) => ` ${isOn ? "It is" : "It is not"} ${name}.`);
  return ["ok", `No fault is known.${outputs.join("")}`];
}

function showWorst() {
  const [level, text] = summary();
  document.body.classList.toggle("stale", silentMs() > STALE_MS);
  find("#worst").className = `status ${level}`;
  setText(find("#worst span"), text);
}

onState(() => {
  showWorst();
  render(find("#notes"), worstFirst(state), (notes) => notes.map(note));
});
setInterval(() => find("#login").open || showWorst(), 200);
