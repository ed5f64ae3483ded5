// The legend is drawn with a pen like the views, so that a saved image has it too.

import { textWidth } from "./pens.js";
import { LAND, WALL, WATER } from "./scenery.js";
import { DEAD, FOOTPRINT, HEIGHT_COLOURS, HOP, SIGNS, ZONE, arrow, networkColour } from "./signs.js";
import { isDead } from "./vehicles.js";

const ROW = 20;
const MARGIN = 16;
const KEY = 22;
const rectangle = (x, y, width) => [x, y - 5, x + width, y - 5, x + width, y + 5, x, y + 5];

function entries({ frame, surroundings, heights }) {
  const { networks, vehicles, targets, encounters, hops } = frame;
  const sign = (label) => ({ label, key: (pen, x, y) => SIGNS[label](pen, [[x + KEY / 2, y]]) });
  const patch = (label, style) => ({ label, key: (pen, x, y) => pen.polygons([rectangle(x + 3, y, KEY - 6)], style) });
  const [low, high] = heights.map((value) => String(Math.round(value)).replace("-", "−"));
  const start = textWidth(`Up ${low}`) + 5;
  const scale = (pen, x, y) => {
    pen.text(x, y, `Up ${low}`, { align: "left" });
    HEIGHT_COLOURS.forEach((fill, step) => pen.polygons([rectangle(x + start + 3 * step, y, 3.5)], { fill }));
  };
  return [
    { label: `${high} m`, key: scale, width: start + 3 * HEIGHT_COLOURS.length },
    ...networks.map(({ name, window, partial }, index) => ({
      label: name + (window ? ` (last ${window} s${partial ? ", shortest links only" : ""})` : ""),
      key: (pen, x, y) => pen.lines([[x, y, x + KEY, y]], { stroke: networkColour(index), width: 3 }),
    })),
    sign("lost"),
    sign("radio off"),
    (surroundings.terrain || surroundings.buildings.length || networks.some(({ blocked }) => blocked.length)) && sign("blocked"),
    vehicles.phase.some(isDead) && patch("dead", { fill: DEAD }),
    hops.length && { label: "chosen packet", key: (pen, x, y) => arrow(pen, [x, y], [x + KEY, y], { stroke: HOP, width: 2 }) },
    surroundings.terrain && patch("terrain", { fill: `rgb(${LAND})` }),
    surroundings.buildings.length && patch("building", { fill: `rgb(${WALL})` }),
    surroundings.sea != null && patch("water", { fill: `rgb(${WATER})`, opacity: 0.6 }),
    surroundings.zones.length && patch("no-fly zone", ZONE),
    vehicles.footprint.some(Boolean) && patch("camera", FOOTPRINT),
    surroundings.chargers.length && sign("charger"),
    ...(targets.target.length ? [sign("target"), sign("found")] : []),
    ...(encounters.length ? [sign("near miss"), sign("collision")] : []),
  ].filter(Boolean);
}

// Lays the entries out in rows of that width. Gives their height, and a function that draws them.
export function layOutLegend(picture, width) {
  let [x, y] = [MARGIN, ROW / 2];
  const placed = entries(picture).map((entry) => {
    const keyWidth = (entry.width ?? KEY) + 5;
    const whole = keyWidth + textWidth(entry.label);
    if (x > MARGIN && x + whole > width) [x, y] = [MARGIN, y + ROW];
    const place = { ...entry, x, y, keyWidth };
    x += whole + 14;
    return place;
  });
  const draw = (pen) => {
    for (const { label, key, x, y, keyWidth } of placed) {
      key(pen, x, y);
      pen.text(x + keyWidth, y, label, { align: "left" });
    }
  };
  return { height: y + ROW / 2, draw };
}
