// Draws what lies round the vehicles: trails, links, drops, hops, targets, zones and footprints.
// `spotOf` gives the pixel at which the vehicle with that id is drawn, if there is one.

import { INK } from "./pens.js";
import { BLOCKED, FOOTPRINT, HOP, LOST, SIGNS, ZONE, arrow, networkColour } from "./signs.js";

const MOST_CROSSES = 200;

export function drawTrails(pen, { frame: { vehicles, trails }, labelled }, camera) {
  const count = vehicles.vehicle.length;
  const paths = Array.from({ length: trails.east.length && count }, () => []);
  trails.east.forEach((east, at) => {
    const [x, y] = camera.project(east, trails.north[at], trails.up[at]);
    paths[at % count].push(x, y);
  });
  pen.lines(paths, labelled ? { stroke: "#8d9aa8", width: 1 } : { stroke: "#c3cbd4", width: 0.9 });
}

export function drawZones(pen, { surroundings, bounds }, camera) {
  for (const { rings: [outline], base, top } of surroundings.zones) {
    // One with no floor or no ceiling reaches as far as the view does.
    const heights = [base ?? bounds[2][0], Math.max(base, top ?? bounds[2][1])];
    pen.polygons(heights.map((up) => camera.path(outline.map((corner) => [...corner, up]))), ZONE);
    pen.lines(outline.map((corner) => camera.path(heights.map((up) => [...corner, up]))), { stroke: ZONE.stroke, width: 0.6 });
  }
}

export function drawFootprints(pen, { frame: { vehicles }, labelled }, camera) {
  const sides = labelled ? 40 : 12;
  const outlines = [];
  vehicles.footprint.forEach((radius, row) => {
    if (!radius) return;
    const [x, y] = camera.project(vehicles.east[row], vehicles.north[row], vehicles.ground[row]);
    const [wide, tall] = [radius * camera.scale, radius * camera.scale * camera.toward[2]];
    const outline = [];
    for (let side = 0; side < sides; side++) {
      const angle = (2 * Math.PI * side) / sides;
      outline.push(x + wide * Math.cos(angle), y + tall * Math.sin(angle));
    }
    outlines.push(outline);
  });
  // A crowd's footprints overlap, and filled they would hide the ground.
  pen.polygons(outlines, labelled ? FOOTPRINT : { ...FOOTPRINT, fill: null });
}

export function drawPlaces(pen, { frame: { targets, encounters }, surroundings }, camera) {
  const spots = Array.from(targets.east, (east, row) => camera.project(east, targets.north[row], targets.up[row]));
  SIGNS.charger(pen, surroundings.chargers.map((place) => camera.project(...place)));
  SIGNS.target(pen, spots.filter((_, row) => !targets.found[row]));
  SIGNS.found(pen, spots.filter((_, row) => targets.found[row]));
  for (const { kind, east, north, up } of encounters.toReversed()) {
    SIGNS[kind === "near_miss" ? "near miss" : "collision"](pen, [camera.project(east, north, up)]);
  }
}

// The ends of each pair in a flat list of ids, and whether one of them is the chosen vehicle.
function endsOf(ids, spotOf, chosen) {
  const pairs = [];
  for (let at = 0; at < ids.length; at += 2) {
    const from = spotOf(ids[at]);
    const own = chosen > 0 && (ids[at] === chosen || ids[at + 1] === chosen);
    if (from) pairs.push({ from, to: spotOf(ids[at + 1]), own, pair: ids[at] * 65536 + ids[at + 1] });
  }
  return pairs;
}

// Moved sideways by that many pixels.
function segment({ from, to }, aside = 0) {
  const [dx, dy] = [to[0] - from[0], to[1] - from[1]];
  const share = aside && aside / (Math.hypot(dx, dy) || 1);
  return [from[0] - dy * share, from[1] + dx * share, to[0] - dy * share, to[1] + dx * share];
}

export function drawLinks(pen, { frame: { networks }, chosen, labelled }, spotOf) {
  const links = networks.flatMap((network, index) => (
    endsOf(network.links, spotOf, chosen).filter(({ to }) => to).map((link) => ({ ...link, stroke: networkColour(index) }))
  ));
  // Networks that join the same two vehicles run side by side, and a short link lies over a long one.
  const length = ({ from, to }) => Math.hypot(to[0] - from[0], to[1] - from[1]);
  if (labelled) links.sort((a, b) => length(b) - length(a));
  for (const shared of Map.groupBy(links, ({ pair }) => pair).values()) {
    shared.forEach((link, lane) => {
      const aside = (lane - (shared.length - 1) / 2) * (labelled ? 4 : 1.5);
      pen.lines([segment(link, aside)], { stroke: link.stroke, width: link.own ? 2.8 : labelled ? 1.8 : 0.7 });
    });
  }
  for (const [kind, stroke, dash] of [["drops", LOST, [2, 3]], ["blocked", BLOCKED, [7, 3]]]) {
    const pairs = networks.flatMap((network) => endsOf(network[kind], spotOf, chosen)).filter(({ to }) => to);
    pen.lines(pairs.map((pair) => segment(pair)), labelled ? { stroke, dash, width: 1.2 } : { stroke, width: 0.7 });
  }
}

// A cross sits towards the end that did not hear, or beside a sender whom nobody could hear.
export function drawCrosses(pen, { frame: { networks }, chosen, labelled }, spotOf) {
  const place = ({ from, to }) => (to ? [0, 1].map((axis) => from[axis] + 0.62 * (to[axis] - from[axis])) : [from[0] - (labelled ? 21 : 0), from[1]]);
  for (const [kind, sign] of [["drops", SIGNS.lost], ["blocked", SIGNS.blocked]]) {
    const pairs = networks.flatMap((network) => endsOf(network[kind], spotOf, chosen));
    sign(pen, pairs.filter(({ to, own }) => pairs.length <= MOST_CROSSES || !to || own).map(place), labelled ? 1 : 0.6);
  }
}

export function drawHops(pen, { frame: { hops } }, spotOf) {
  for (const { sender, receiver, outcome } of hops) {
    const [from, to] = [spotOf(sender), spotOf(receiver)];
    if (from && to) arrow(pen, from, to, { stroke: HOP, width: 3.5, dash: outcome === "delivered" ? [] : [4, 4] });
  }
}

export function drawRings(pen, { frame: { networks }, chosen, labelled }, spotOf) {
  const silent = [...new Set(networks.flatMap((network) => network.silent))];
  SIGNS["radio off"](pen, silent.map(spotOf).filter(Boolean), labelled ? 2.3 : 1.1);
  pen.circles([spotOf(chosen)].filter(Boolean), labelled ? 18 : 10, { stroke: INK, width: 2 });
}

// From where each vehicle really is to where it is drawn, for those that had to make room.
export function drawLeaders(pen, places, spots) {
  const moved = places.map((from, row) => ({ from, to: spots[row] })).filter(({ from, to }) => Math.hypot(to[0] - from[0], to[1] - from[1]) > 3);
  pen.lines(moved.map((pair) => segment(pair)), { stroke: INK, width: 0.8 });
  pen.circles(moved.map(({ from }) => from), 1.8, { fill: INK });
}

// From each vehicle to the ground, without which a height cannot be told from a distance.
export function drawStems(pen, { frame: { vehicles } }, camera, places) {
  const feet = places.map((_, row) => camera.project(vehicles.east[row], vehicles.north[row], vehicles.ground[row]));
  pen.lines(feet.map((to, row) => segment({ from: places[row], to })), { stroke: "#5f6b78", width: 0.8, dash: [2, 2] });
  pen.circles(feet, 1.8, { fill: "#5f6b78" });
}
