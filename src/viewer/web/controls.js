// Moving a camera with the mouse, a touch or the keyboard.

/** A press that moves farther than this, in pixels, is a drag and not a click. */
const MAX_CLICK_DISTANCE = 4;
const ZOOM_PER_WHEEL_PIXEL = 0.0015;
/** Some browsers report wheel movement in lines. */
const PIXELS_PER_WHEEL_LINE = 30;
/** In view units. */
const KEY_STEP = 0.15;
const KEY_ZOOM_FACTOR = 1.25;

const KEY_ACTIONS = new Map([
  ["ArrowLeft", (camera) => camera.orbit([-KEY_STEP, 0])],
  ["ArrowRight", (camera) => camera.orbit([KEY_STEP, 0])],
  ["ArrowUp", (camera) => camera.orbit([0, KEY_STEP])],
  ["ArrowDown", (camera) => camera.orbit([0, -KEY_STEP])],
  ["+", (camera) => camera.zoom(KEY_ZOOM_FACTOR, [0, 0])],
  ["-", (camera) => camera.zoom(1 / KEY_ZOOM_FACTOR, [0, 0])],
  ["f", (camera) => camera.reset()],
]);

/**
 * Attaches the listeners to `canvas`. `viewport` has the `camera`, and receives `handleClick` with
 * a view position and `handleOrbitStart`.
 */
export function attachControls(canvas, viewport) {
  let press = null;
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    press = { start: event, position: toViewPosition(canvas, event), isDrag: false };
  };
  canvas.onpointermove = (event) => {
    if (!press) return;
    const isPan = press.start.button !== 0 || press.start.shiftKey;
    if (!press.isDrag) {
      const distance = Math.hypot(event.x - press.start.x, event.y - press.start.y);
      if (distance <= MAX_CLICK_DISTANCE) return;
      press.isDrag = true;
      if (!isPan) viewport.handleOrbitStart();
    }
    const position = toViewPosition(canvas, event);
    const offset = [position[0] - press.position[0], position[1] - press.position[1]];
    press.position = position;
    if (isPan) viewport.camera.pan(offset);
    else viewport.camera.orbit(offset);
  };
  canvas.onpointerup = (event) => {
    if (press && !press.isDrag && event.button === 0) viewport.handleClick(press.position, event);
    press = null;
  };
  canvas.onpointercancel = () => (press = null);
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onwheel = (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === 0 ? 1 : PIXELS_PER_WHEEL_LINE);
    viewport.camera.zoom(Math.exp(-ZOOM_PER_WHEEL_PIXEL * pixels), toViewPosition(canvas, event));
  };
  canvas.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !KEY_ACTIONS.has(event.key)) return;
    event.preventDefault();
    KEY_ACTIONS.get(event.key)(viewport.camera);
  };
}

function toViewPosition(canvas, event) {
  const { left, top, width, height } = canvas.getBoundingClientRect();
  const pixelsPerUnit = Math.min(width, height) / 2;
  return [
    (event.x - left - width / 2) / pixelsPerUnit,
    (top + height / 2 - event.y) / pixelsPerUnit,
  ];
}
