// A live picture that zooms and pans. The server cuts out the part in sight, so each pixel can be seen.
import { ask, repeat } from "./requests.js";
import { find, isShown } from "./dom.js";
import { listenToGestures } from "./gestures.js";
import { STALE_MS } from "./state.js";

const MAX_SCALE = 12;
const MARGIN = 0.15;
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

export class Viewer {
  size = null;
  // What one finger does in place of panning: any of tap(point), drag(from, to) and end().
  tool = {};
  #path = null;
  #centre = null;
  #scale = null;
  #shownAt = -Infinity;

  constructor(element, { everyMs = 100, isFixed = false } = {}) {
    this.element = element;
    element.append(...find("#viewer-parts").content.firstElementChild.cloneNode(true).children);
    element.classList.add("viewer", "stale", ...(isFixed ? ["fixed"] : []));
    element.role = "group";
    [this.marks, this.sketch] = element.querySelectorAll("g");
    const [zoomIn, zoomOut, all] = element.querySelectorAll("button");
    [zoomIn.onclick, zoomOut.onclick, all.onclick] = [() => this.zoom(2), () => this.zoom(0.5), () => this.lookAt(null)];
    if (!isFixed) listenToGestures(this);
    new ResizeObserver(() => this.#layOut()).observe(element);
    repeat(everyMs, () => this.#fetch());
    setInterval(() => element.classList.toggle("stale", performance.now() - this.#shownAt > STALE_MS), 200);
  }

  show(path) {
    if (path === this.#path) return;
    [this.#path, this.#shownAt, this.size] = [path, -Infinity, null];
    find("image", this.element).removeAttribute("href");
    this.lookAt(null);
  }

  // Screen pixels for each pixel of the picture.
  get scale() {
    return this.#scale ?? this.#fittingScale;
  }

  get centre() {
    return this.#centre ?? this.size.map((side) => side / 2 - 0.5);
  }

  // With no point, all of the picture shows.
  lookAt(point, scale = null) {
    this.#centre = point && point.map((value, axis) => clamp(value, 0, this.size?.[axis] ?? Infinity));
    this.#scale = scale && clamp(scale, this.size ? this.#fittingScale : 0, MAX_SCALE);
    this.#layOut();
  }

  zoom(factor, about = this.size && this.centre) {
    if (!this.size) return;
    const before = this.scale;
    const scale = clamp(before * factor, this.#fittingScale, MAX_SCALE);
    if (scale === this.#fittingScale) return this.lookAt(null);
    this.lookAt(this.centre.map((value, axis) => about[axis] + ((value - about[axis]) * before) / scale), scale);
  }

  pan(screenShift) {
    this.lookAt(this.centre.map((value, axis) => value - screenShift[axis] / this.scale), this.#scale);
  }

  pointAt([x, y]) {
    const { left, top, width, height } = this.element.getBoundingClientRect();
    return [x - left - width / 2, y - top - height / 2].map((offset, axis) => this.centre[axis] + offset / this.scale);
  }

  get #fittingScale() {
    return Math.min(this.element.clientWidth / this.size[0], this.element.clientHeight / this.size[1]);
  }

  get #span() {
    return [this.element.clientWidth / this.scale, this.element.clientHeight / this.scale];
  }

  #layOut() {
    if (!this.size || !isShown(this.element)) return;
    const corner = this.centre.map((value, axis) => value - this.#span[axis] / 2);
    find("svg", this.element).setAttribute("viewBox", [...corner, ...this.#span].join(" "));
    this.element.style.setProperty("--pixel", 1 / this.scale);
  }

  #query() {
    const density = Math.min(devicePixelRatio, 2);
    if (!this.size || !this.#scale) return { width: Math.ceil(this.element.clientWidth * density) };
    const side = (sign) => this.centre.map((value, axis) => Math.round(value + sign * (0.5 + MARGIN) * this.#span[axis]));
    const [[left, top], [right, bottom]] = [side(-1), side(1)];
    const inside = Math.min(right, this.size[0]) - Math.max(left, 0);
    return { left, top, right, bottom, width: Math.max(1, Math.ceil(inside * this.scale * density)) };
  }

  async #fetch() {
    const path = this.#path;
    if (!path || !isShown(this.element)) return;
    const response = await ask(`${path}?${new URLSearchParams(this.#query())}`);
    if (response.status !== 200) return;
    const [width, height, left, top, right, bottom] = JSON.parse(response.headers.get("X-Picture"));
    const href = URL.createObjectURL(await response.blob());
    await Object.assign(new Image(), { src: href }).decode();
    const image = find("image", this.element);
    URL.revokeObjectURL(path === this.#path ? image.getAttribute("href") : href);
    if (path !== this.#path) return;
    // A pixel's coordinates are those of its centre.
    const place = { href, x: left - 0.5, y: top - 0.5, width: right - left, height: bottom - top };
    for (const [name, value] of Object.entries(place)) image.setAttribute(name, value);
    const isResized = this.size && (this.size[0] !== width || this.size[1] !== height);
    [this.size, this.#shownAt] = [[width, height], performance.now()];
    this.element.classList.remove("stale");
    if (isResized) this.lookAt(null);
    this.#layOut();
  }
}
