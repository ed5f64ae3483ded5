// Paints terrain, buildings and the sea into an image, with a depth for each pixel so that hills
// and walls hide what is behind them. It is painted again only when the camera moves.

export const LAND = [214, 208, 184];
export const WALL = [176, 178, 190];
export const WATER = [158, 202, 232];
export const WATER_OPACITY = 0.45;
const SUN = [-0.45, 0.3, 0.84];

// How brightly the sun lights a surface, from its normal. Level ground gets 1.
function light(east, north, up) {
  const facing = (east * SUN[0] + north * SUN[1] + up * SUN[2]) / Math.hypot(east, north, up);
  return 1 + 0.55 * (facing - SUN[2]);
}

export class Scenery {
  canvas = document.createElement("canvas");
  #painted = "";
  #pixels;
  #nearness = new Float32Array(0);

  // `waters` is the sea's [[west, east], [south, north]]. Returns whether there is any scenery.
  update(camera, { version, terrain, buildings, sea }, waters, width, height) {
    if (!terrain && !buildings.length && sea == null) return false;
    const wanted = JSON.stringify([camera, version, waters, width, height]);
    if (wanted === this.#painted) return true;
    this.#painted = wanted;
    this.#pixels = new ImageData(width, height);
    this.#nearness = new Float32Array(width * height).fill(-Infinity);
    if (terrain) this.#terrain(camera, terrain);
    for (const building of buildings) this.#building(camera, building);
    if (sea != null) {
      const [[west, east], [south, north]] = waters;
      const corners = [[west, south], [east, south], [east, north], [west, north]];
      this.#fill([corners.map((corner) => [...camera.project(...corner, sea), 1])], WATER, WATER_OPACITY);
    }
    Object.assign(this.canvas, { width, height }).getContext("2d", { willReadFrequently: true }).putImageData(this.#pixels, 0, 0);
    return true;
  }

  // Whether something solid is in front of a projected point, by more than `slack` metres.
  hides([x, y, nearness], slack) {
    return this.#nearness[Math.floor(y) * this.canvas.width + Math.floor(x)] > nearness + slack;
  }

  #terrain(camera, { east, north, up }) {
    const [columns, rows] = [east.length, north.length];
    const [low, high] = up.reduce(([a, b], each) => [each < a ? each : a, each > b ? each : b], [Infinity, -Infinity]);
    const corners = Array.from(up, (height, at) => {
      const [row, column] = [Math.floor(at / columns), at % columns];
      const [left, right] = [Math.max(column - 1, 0), Math.min(column + 1, columns - 1)];
      const [below, above] = [Math.max(row - 1, 0), Math.min(row + 1, rows - 1)];
      const eastward = (up[row * columns + right] - up[row * columns + left]) / (east[right] - east[left]);
      const northward = (up[above * columns + column] - up[below * columns + column]) / (north[above] - north[below]);
      const corner = camera.project(east[column], north[row], height);
      // High ground is lighter, so that a gentle hill shows from straight above.
      corner.push(light(-eastward || 0, -northward || 0, 1) + 0.16 * ((height - low) / (high - low) - 0.5 || 0));
      return corner;
    });
    for (let at = 0; at < corners.length - columns; at++) {
      if (at % columns === columns - 1) continue;
      const cell = [corners[at], corners[at + 1], corners[at + columns + 1], corners[at + columns]];
      if (!cell.some((corner) => Number.isNaN(corner[2]))) this.#fill([cell], LAND);
    }
  }

  #building(camera, { rings, base, top }) {
    const corner = ([east, north], up, lit) => [...camera.project(east, north, up), lit];
    this.#fill(rings.map((ring) => ring.map((point) => corner(point, top, 1))), WALL);
    for (const ring of camera.toward[2] < 1 ? rings : []) {
      ring.forEach((from, at) => {
        const to = ring[(at + 1) % ring.length];
        const normal = [to[1] - from[1], from[0] - to[0]];
        const seenSide = Math.sign(normal[0] * camera.toward[0] + normal[1] * camera.toward[1]);
        const lit = 0.22 + light(seenSide * normal[0], seenSide * normal[1], 0);
        this.#fill([[corner(from, base, lit), corner(to, base, lit), corner(to, top, lit), corner(from, top, lit)]], WALL);
      });
    }
  }

  // Fills rings of [x, y, nearness, light] a row of pixels at a time. Inner rings are holes.
  #fill(rings, colour, opacity = 1) {
    const { width, height } = this.#pixels;
    let [left, right, top, bottom] = [Infinity, -Infinity, Infinity, -Infinity];
    for (const ring of rings) {
      for (const corner of ring) {
        left = Math.min(left, corner[0]);
        right = Math.max(right, corner[0]);
        top = Math.min(top, corner[1]);
        bottom = Math.max(bottom, corner[1]);
      }
    }
    if (right < 0 || left > width) return;
    for (let row = Math.max(0, Math.round(top)); row < Math.min(height, Math.round(bottom)); row++) {
      const crossings = crossingsOf(rings, row + 0.5);
      for (let at = 0; at < crossings.length; at += 2) this.#span(row, crossings[at], crossings[at + 1], colour, opacity);
    }
  }

  #span(row, from, to, colour, opacity) {
    const { width, data } = this.#pixels;
    const end = Math.min(width, Math.round(to.x));
    for (let column = Math.max(0, Math.round(from.x)); column < end; column++) {
      const share = (column + 0.5 - from.x) / (to.x - from.x);
      const nearness = from.nearness + share * (to.nearness - from.nearness);
      const pixel = row * width + column;
      if (nearness < this.#nearness[pixel]) continue;
      if (opacity === 1) this.#nearness[pixel] = nearness;
      const lit = from.light + share * (to.light - from.light);
      for (let channel = 0; channel < 3; channel++) {
        const behind = data[4 * pixel + 3] ? data[4 * pixel + channel] : 255;
        data[4 * pixel + channel] = behind + opacity * (colour[channel] * lit - behind);
      }
      data[4 * pixel + 3] = 255;
    }
  }
}

// Where the rings' edges cross a row of pixels, from left to right.
function crossingsOf(rings, y) {
  const crossings = [];
  for (const ring of rings) {
    let from = ring.at(-1);
    for (const to of ring) {
      if (from[1] < y !== to[1] < y) {
        const share = (y - from[1]) / (to[1] - from[1]);
        const between = (part) => from[part] + share * (to[part] - from[part]);
        crossings.push({ x: between(0), nearness: between(2), light: between(3) });
      }
      from = to;
    }
  }
  return crossings.sort((a, b) => a.x - b.x);
}
