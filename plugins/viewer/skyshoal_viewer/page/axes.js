// Grid lines, ticks and titles: round a flat view, or along the floor of the 3-D one.

const GRID = { stroke: "#1c2733", opacity: 0.08, width: 0.9 };
const EDGE = { stroke: "#aab4bf", width: 1 };
const TICK = { fill: "#5f6b78", size: 11 };
const TITLES = ["East (m)", "North (m)", "Up (m)"];

// Round values from low to high, about that many metres apart.
function ticks([low, high], apart) {
  const power = 10 ** Math.floor(Math.log10(apart));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor >= apart * 0.999);
  const first = Math.ceil(low / step);
  const length = Math.min(200, Math.floor(high / step) - first + 1);
  return Array.from({ length }, (_, at) => +((first + at) * step).toPrecision(12));
}

const label = (value) => String(value).replace("-", "−");

// For a camera that looks down or north: the ranges of east, and of the axis that runs upward.
export function visibleRanges({ box, centre, scale, stretch }, upward) {
  const around = (middle, metres) => [middle - metres / 2, middle + metres / 2];
  return [around(centre[0], (box.right - box.left) / scale), around(centre[upward], (box.bottom - box.top) / scale / stretch)];
}

function flatTicks(camera, upward) {
  const [across, along] = visibleRanges(camera, upward);
  const at = (axis, value) => camera.project(...camera.centre.with(axis, value));
  return [
    ticks(across, 55 / camera.scale).map((value) => [value, at(0, value)[0]]),
    ticks(along, (upward === 1 ? 55 : 20) / camera.scale / camera.stretch).map((value) => [value, at(upward, value)[1]]),
  ];
}

export function drawFlatGrid(pen, camera, upward) {
  const { left, right, top, bottom } = camera.box;
  const [across, along] = flatTicks(camera, upward);
  pen.lines([...across.map(([, x]) => [x, top, x, bottom]), ...along.map(([, y]) => [left, y, right, y])], GRID);
}

// Drawn last: its white margins cover whatever fell outside the view.
export function drawFlatAxes(pen, camera, upward, width, height) {
  const { left, right, top, bottom } = camera.box;
  const rectangle = (x0, y0, x1, y1) => [x0, y0, x1, y0, x1, y1, x0, y1];
  const margins = [[0, 0, left, height], [right, 0, width, height], [0, 0, width, top], [0, bottom, width, height]];
  pen.polygons(margins.map((margin) => rectangle(...margin)), { fill: "white" });
  pen.polygons([rectangle(left, top, right, bottom)], EDGE);
  const [across, along] = flatTicks(camera, upward);
  for (const [value, y] of along) pen.text(left - 4, y, label(value), { ...TICK, align: "right" });
  pen.text(11, (top + bottom) / 2, TITLES[upward], { angle: -Math.PI / 2 });
  if (upward === 1) return; // the side view beneath has the same eastings
  for (const [value, x] of across) pen.text(x, bottom + 11, label(value), TICK);
  pen.text((left + right) / 2, bottom + 27, TITLES[0]);
}

// The floor is at up = 0. Its two near edges are labelled, and heights stand at its left corner.
export function drawFloor(pen, camera, bounds, gridded) {
  const near = [0, 1].map((axis) => bounds[axis][+(camera.toward[axis] > 0)]);
  const middle = camera.project(...bounds.map(([low, high]) => (low + high) / 2).with(2, 0));
  const pixelsAMetre = (axis) => camera.scale * Math.hypot(camera.right[axis], camera.above[axis]);
  for (const [axis, other] of [[0, 1], [1, 0]]) {
    const point = (value, beside) => [0, 0, 0].with(axis, value).with(other, beside);
    const values = ticks(bounds[axis], 42 / pixelsAMetre(axis));
    if (gridded) pen.lines(values.map((value) => camera.path(bounds[other].map((end) => point(value, end)))), GRID);
    pen.lines(bounds[other].map((end) => camera.path(bounds[axis].map((value) => point(value, end)))), EDGE);
    const [from, to] = bounds[axis].map((value) => camera.project(...point(value, near[other])));
    const angle = Math.atan((to[1] - from[1]) / (to[0] - from[0]));
    const centre = [(from[0] + to[0]) / 2, (from[1] + to[1]) / 2];
    const normal = [-Math.sin(angle), Math.cos(angle)];
    const outward = Math.sign(normal[0] * (centre[0] - middle[0]) + normal[1] * (centre[1] - middle[1]));
    const beyond = ([x, y], pixels) => [x + outward * pixels * normal[0], y + outward * pixels * normal[1]];
    for (const value of values) {
      pen.text(...beyond(camera.project(...point(value, near[other])), 11), label(value), { ...TICK, angle, halo: true });
    }
    pen.text(...beyond(centre, 27), TITLES[axis], { angle, halo: true });
  }
  if (pixelsAMetre(2) * (bounds[2][1] - bounds[2][0]) < 12) return;
  const corner = [0, 1].map((axis) => bounds[axis][+(camera.right[axis] < 0)]);
  pen.lines([camera.path(bounds[2].map((up) => [...corner, up]))], EDGE);
  for (const up of ticks(bounds[2], 18 / pixelsAMetre(2))) {
    const [x, y] = camera.project(...corner, up);
    pen.text(x - 4, y, label(up), { ...TICK, align: "right", halo: true });
  }
  const [x, y] = camera.project(...corner, bounds[2][1]);
  pen.text(x, y - 14, TITLES[2], { halo: true });
}
