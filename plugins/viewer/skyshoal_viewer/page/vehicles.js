// Draws vehicles: as discs on the map and from the side, and as darts that show attitude in 3-D.

import { INK } from "./pens.js";
import { DEAD, heightColour } from "./signs.js";

export const isDead = (phase) => phase === 4;
export const MOST_LABELLED = 40;
const DISC = 9.5;
const ROOM = 26;
// Corners as [forward, right, up].
const WINGS = [[1.3, 0, 0], [-0.9, 0.7, 0], [-0.5, 0, 0], [-0.9, -0.7, 0]];
const FIN = [[0, 0, 0], [-0.8, 0, 0.8], [-0.5, 0, 0]];

// Pushes points apart until none covers another, as with a drone above an AUV.
export function spread(points) {
  const moved = points.map((point) => [...point]);
  for (let round = 0, crowded = true; crowded && round < 60; round++) {
    crowded = false;
    moved.forEach((one, first) => {
      for (let second = first + 1; second < moved.length; second++) {
        const other = moved[second];
        const [dx, dy] = [other[0] - one[0], other[1] - one[1]];
        const distance = Math.hypot(dx, dy);
        if (distance > ROOM - 1) continue;
        // Points that all but coincide part in a fixed direction, or noise would spin them.
        const angle = distance < 2 ? 2.4 * (second - first) : Math.atan2(dy, dx);
        [Math.cos(angle), Math.sin(angle)].forEach((part, axis) => {
          one[axis] -= (part * (ROOM - distance)) / 2;
          other[axis] += (part * (ROOM - distance)) / 2;
        });
        crowded = true;
      }
    });
  }
  return moved;
}

function look({ frame: { vehicles }, heights, labelled }, row) {
  const fill = isDead(vehicles.phase[row]) ? DEAD : heightColour(vehicles.up[row], heights);
  return { fill, stroke: INK, width: labelled ? 1.2 : 0.6 };
}

// Rows from the farthest to the nearest, so that near vehicles are drawn over far ones.
const farFirst = (spots) => spots.map((_, row) => row).sort((a, b) => spots[a][2] - spots[b][2]);

export function drawDiscs(pen, picture, spots) {
  const { vehicles } = picture.frame;
  for (const row of farFirst(spots)) {
    const [x, y] = spots[row];
    if (picture.labelled) {
      const at = (turn, radius) => [x + radius * Math.sin(vehicles.heading[row] + turn), y - radius * Math.cos(vehicles.heading[row] + turn)];
      pen.polygons([[...at(0, DISC + 6), ...at(0.5, DISC), ...at(-0.5, DISC)]], { fill: INK });
    }
    pen.circles([spots[row]], picture.labelled ? DISC : 2.8, look(picture, row));
    if (picture.labelled) pen.text(x, y + 0.5, String(vehicles.vehicle[row]), { size: 11 });
  }
}

export function drawDots(pen, picture, spots) {
  if (picture.labelled) spots.forEach((spot, row) => pen.circles([spot], 4, look(picture, row)));
  else pen.lines(spots.map(([x, y]) => [x - 1.5, y, x + 1.5, y]), { stroke: INK, width: 0.9 });
}

// The body's forward, right and up directions, each as [east, north, up].
function bodyAxes(heading, pitch, roll) {
  const { sin, cos } = Math;
  const forward = [sin(heading) * cos(pitch), cos(heading) * cos(pitch), sin(pitch)];
  const level = [cos(heading), -sin(heading), 0];
  const top = [-sin(heading) * sin(pitch), -cos(heading) * sin(pitch), cos(pitch)];
  return [
    forward,
    level.map((value, axis) => value * cos(roll) - top[axis] * sin(roll)),
    top.map((value, axis) => value * cos(roll) + level[axis] * sin(roll)),
  ];
}

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

export function drawDarts(pen, picture, spots, camera, isHidden) {
  const { frame: { vehicles }, labelled, backends } = picture;
  const size = labelled ? 14 : 5;
  for (const row of farFirst(spots)) {
    const [x, y] = spots[row];
    const style = { ...look(picture, row), opacity: isHidden(row) ? 0.3 : 1 };
    const axes = bodyAxes(vehicles.heading[row] || 0, vehicles.pitch[row] || 0, vehicles.roll[row] || 0);
    const [across, upward] = [camera.right, camera.above].map((direction) => axes.map((axis) => size * dot(axis, direction)));
    const outline = (corners) => corners.flatMap((corner) => [x + dot(corner, across), y - dot(corner, upward)]);
    const standing = backends[vehicles.vehicle[row] - 1] === "static";
    if (standing) pen.circles([spots[row]], size / 2, style);
    else pen.polygons([outline(WINGS)], style);
    if (labelled && !standing) pen.polygons([outline(FIN)], { ...style, fill: INK });
  }
  if (labelled) spots.forEach(([x, y], row) => pen.text(x + 11, y - 13, String(vehicles.vehicle[row]), { size: 11, halo: true }));
}
