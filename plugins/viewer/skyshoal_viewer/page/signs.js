// The colours and small shapes that the views and the legend share.

import { clamp } from "./camera.js";
import { INK } from "./pens.js";

const NETWORK_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#7a5195"];
export const networkColour = (index) => NETWORK_COLOURS[index % NETWORK_COLOURS.length];
export const LOST = "#cf2e2e";
export const BLOCKED = "#7a4a1e";
export const HOP = "#b5179e";
export const DEAD = "#c4c9cf";
export const FOOTPRINT = { fill: "#ffd60a33", stroke: "#b89b00", width: 0.9 };
export const ZONE = { fill: "#ff5d8f22", stroke: "#ff5d8f", width: 1.5 };

// Light throughout, so that a vehicle's id can be read on it.
const HEIGHT_STOPS = [[98, 174, 224], [127, 205, 187], [217, 240, 163], [255, 224, 102]];
export const HEIGHT_COLOURS = Array.from({ length: 25 }, (_, step) => {
  const stop = Math.min(Math.floor(step / 8), 2);
  const [from, to] = HEIGHT_STOPS.slice(stop);
  return `rgb(${from.map((value, channel) => Math.round(value + (step / 8 - stop) * (to[channel] - value)))})`;
});

export function heightColour(up, [low, high]) {
  return HEIGHT_COLOURS[Math.round(clamp((up - low) / (high - low), 0, 1) * (HEIGHT_COLOURS.length - 1))];
}

// A polygon whose corners take turns at each of the radii, starting at the top.
function star([x, y], corners, ...radii) {
  return Array.from({ length: corners }, (_, corner) => {
    const [angle, radius] = [(2 * Math.PI * corner) / corners, radii[corner % radii.length]];
    return [x + radius * Math.sin(angle), y - radius * Math.cos(angle)];
  }).flat();
}

const shape = (fill, corners, ...radii) => (pen, points, size = 1) => {
  const paths = points.map((point) => star(point, corners, ...radii.map((radius) => radius * size)));
  pen.polygons(paths, { fill, stroke: INK, width: 0.8 });
};
const cross = (stroke) => (pen, points, size = 1) => {
  const arm = 4 * size;
  const strokes = points.flatMap(([x, y]) => [[x - arm, y - arm, x + arm, y + arm], [x - arm, y + arm, x + arm, y - arm]]);
  pen.lines(strokes, { stroke, width: 2.2 });
};

// Each draws itself at some points, at a size relative to that in the legend.
export const SIGNS = {
  lost: cross(LOST),
  blocked: cross(BLOCKED),
  "radio off": (pen, points, size = 1) => pen.circles(points, 6 * size, { stroke: LOST, width: 2 }),
  target: shape("#ff7b00", 4, 7),
  found: shape("#2dc653", 4, 7),
  charger: shape("#00e5d4", 6, 7),
  collision: shape("#ff1f1f", 16, 10, 5),
  "near miss": shape("#ffb703", 3, 8),
};

export function arrow(pen, [x0, y0], [x1, y1], style) {
  const angle = Math.atan2(y1 - y0, x1 - x0);
  const [x, y] = [x0 + 0.6 * (x1 - x0), y0 + 0.6 * (y1 - y0)];
  const barb = (side) => [x - 10 * Math.cos(angle + side), y - 10 * Math.sin(angle + side)];
  pen.lines([[x0, y0, x1, y1]], style);
  pen.polygons([[x, y, ...barb(0.55), ...barb(-0.55)]], { fill: style.stroke });
}
