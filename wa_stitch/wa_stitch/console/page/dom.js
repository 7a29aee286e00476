// Everything that comes from the server is set as text, never as markup.
export const find = (selector, within = document) => within.querySelector(selector);
export const isShown = (element) => element.getClientRects().length > 0;

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// A screen reader would read text again that is set again.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// Unlike `disabled`, this keeps the focus.
export const setEnabled = (button, isEnabled) => button.setAttribute("aria-disabled", !isEnabled);

// Builds the children again only if `data` has changed, and gives the focus back by `data-key`.
// It waits while someone is typing or pressing there.
export function render(parent, data, build) {
  clearTimeout(parent.retry);
  if (parent.querySelector("[data-typed], :active"))
    return (parent.retry = setTimeout(() => render(parent, data, build), 200));
  if (parent.shown === (parent.shown = JSON.stringify(data))) return;
  const key = parent.contains(document.activeElement) ? document.activeElement.dataset.key : null;
  parent.replaceChildren(...build(data));
  if (key === null) return;
  const keyed = [...parent.querySelectorAll("[data-key]")];
  (keyed.find((element) => element.dataset.key === key) ?? keyed[0])?.focus({ preventScroll: true });
}

addEventListener("input", ({ target }) => (target.dataset.typed = ""), true);

export function keyed(key, element) {
  element.dataset.key = key;
  return element;
}

export const button = (text, key, onclick) => keyed(key, make("button", { onclick }, text));
export const note = ({ name, level, message }) =>
  make("p", { className: `status ${level}` }, make("b", {}, name), " ", message);
export const rate = ({ rate_hz, delay_ms }) =>
  `${rate_hz.toFixed(1)} Hz${delay_ms === null ? "" : ` · ${delay_ms.toFixed(0)} ms`}`;
