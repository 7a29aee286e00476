// Fingers, the mouse and the keys on a Viewer.
const TAP_PX = 6;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEY_STEP_PX = 20;
const minus = (a, b) => [a[0] - b[0], a[1] - b[1]];

export function listenToGestures(viewer) {
  const { element } = viewer;
  const svg = element.querySelector("svg");
  const pointers = new Map();
  let [travelPx, hasPinched] = [0, false];

  svg.onpointerdown = ({ pointerId, clientX, clientY }) => {
    if (!viewer.size) return;
    if (!pointers.size) travelPx = 0;
    hasPinched = pointers.size > 0;
    pointers.set(pointerId, [clientX, clientY]);
    svg.setPointerCapture(pointerId);
  };
  svg.onpointermove = ({ pointerId, clientX, clientY }) => {
    if (!pointers.has(pointerId) || !viewer.size) return;
    const [from, to] = [pointers.get(pointerId), [clientX, clientY]];
    const other = [...pointers].find(([id]) => id !== pointerId)?.[1];
    if (!other && (travelPx = Math.max(travelPx, Math.hypot(...minus(to, from)))) < TAP_PX) return;
    pointers.set(pointerId, to);
    if (other) viewer.zoom(Math.hypot(...minus(to, other)) / (Math.hypot(...minus(from, other)) || 1), viewer.pointAt(other));
    if (other) viewer.pan(minus(to, from).map((step) => step / 2));
    else if (viewer.tool.drag && !hasPinched) viewer.tool.drag(viewer.pointAt(from), viewer.pointAt(to));
    else viewer.pan(minus(to, from));
  };
  svg.onpointerup = svg.onpointercancel = ({ type, pointerId, clientX, clientY }) => {
    if (!pointers.delete(pointerId) || !viewer.size) return;
    if (type === "pointerup" && travelPx < TAP_PX && !hasPinched) viewer.tool.tap?.(viewer.pointAt([clientX, clientY]));
    viewer.tool.end?.();
  };
  svg.onwheel = (event) => {
    if (!viewer.size) return;
    event.preventDefault();
    viewer.zoom(event.deltaY < 0 ? 1.25 : 0.8, viewer.pointAt([event.clientX, event.clientY]));
  };

  element.tabIndex = 0;
  element.onkeydown = (event) => {
    if (event.target !== element || !viewer.size || event.ctrlKey || event.metaKey || event.altKey) return;
    const step = ARROWS[event.key]?.map((sign) => sign * KEY_STEP_PX);
    if (step && event.shiftKey && viewer.tool.drag)
      viewer.tool.drag(viewer.centre, viewer.centre.map((value, axis) => value + step[axis] / viewer.scale));
    else if (step) viewer.pan(minus([0, 0], step));
    else if (event.key === "Enter") viewer.tool.tap?.(viewer.centre);
    else if (["+", "=", "-"].includes(event.key)) viewer.zoom(event.key === "-" ? 0.5 : 2);
    else if (event.key === "0") viewer.lookAt(null);
    else return;
    event.preventDefault();
    viewer.tool.end?.();
  };
}
