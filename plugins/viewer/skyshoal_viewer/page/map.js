// Draws a frame: the swarm from above, and from the south beneath it.
// plotly reads markup in text, so it is given numbers and fixed words, never a user's names.

const NETWORK_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#7a5195"];
export const DROP_COLOUR = "#cf2e2e";
export const networkColour = (index) => NETWORK_COLOURS[index % NETWORK_COLOURS.length];

const AXES = ["east", "north", "up"];
const INK = "#1c2733";
// Light throughout, so that a vehicle's id can be read on it.
const HEIGHT_SCALE = [[0, "#4a9bd1"], [0.35, "#7fcdbb"], [0.7, "#d9f0a3"], [1, "#ffe066"]];
const DEAD = 4;
// A small swarm is drawn as SVG, which saves as a vector figure. A large one needs WebGL.
const MOST_AS_SVG = 40;

export class SwarmMap {
  #element;
  #bounds;
  #revision = 1;
  #busyUntil = 0;
  #small = true;

  constructor(element, bounds, onChoose) {
    this.#element = element;
    this.#bounds = bounds ?? {};
    const config = { displayModeBar: false, scrollZoom: true, responsive: true, showTips: false };
    Plotly.newPlot(element, [], {}, config);
    element.on("plotly_click", ({ points }) => onChoose(points[0].customdata[0]));
    // Redrawing would cut short a drag, a click or a zoom.
    element.addEventListener("pointerdown", () => (this.#busyUntil = Infinity), true);
    element.addEventListener("wheel", () => (this.#busyUntil = performance.now() + 300), true);
    for (const end of ["pointerup", "pointercancel"]) {
      addEventListener(end, () => (this.#busyUntil = performance.now() + 50), true);
    }
  }

  get busy() {
    return performance.now() < this.#busyUntil;
  }

  fit() {
    this.#bounds = {};
    this.#revision++;
  }

  save(filename) {
    const [width, height] = [this.#element.clientWidth, this.#element.clientHeight];
    const kind = this.#small ? { format: "svg" } : { format: "png", scale: 2 };
    Plotly.downloadImage(this.#element, { filename, width, height, ...kind });
  }

  draw(frame, chosen) {
    const { vehicles, trails, networks } = frame;
    if (!vehicles.vehicle.length) return;
    const small = (this.#small = vehicles.vehicle.length <= MOST_AS_SVG);
    this.#widen(frame);
    const rows = new Map(vehicles.vehicle.map((id, row) => [id, row]));
    const place = (id) => AXES.map((axis) => vehicles[axis][rows.get(id)]);
    const known = (pair) => pair.every((id) => rows.has(id));
    const own = (pair) => pair.includes(chosen);

    const traces = [];
    const add = ([east, north, up], style, beneath = small && style) => {
      const base = { type: small ? "scatter" : "scattergl", x: east, hoverinfo: "skip" };
      traces.push({ ...base, y: north, ...style });
      if (beneath) traces.push({ ...base, y: up, yaxis: "y2", ...beneath });
    };
    const columns = (points) => AXES.map((_, axis) => points.map((point) => point?.[axis] ?? null));
    const lines = (pairs, line, opacity, name) => {
      const points = pairs.flatMap(([from, to]) => [place(from), place(to), null]);
      add(columns(points), { mode: "lines", line, opacity, name }, false);
    };
    const marks = (points, marker, name) => add(columns(points), { mode: "markers", marker, name }, false);

    const trailPoints = AXES.map((axis) => trails[axis].flatMap((trail) => [...trail, null]));
    add(trailPoints, { mode: "lines", line: { color: small ? "#aab5c1" : "#d5dbe2", width: small ? 1.2 : 1 }, name: "trails" });
    networks.forEach((network, index) => {
      const [links, color] = [network.links.filter(known), networkColour(index)];
      const width = small ? 1.8 : 1.2;
      lines(links.filter((pair) => !own(pair)), { color, width }, 0.7, "links");
      lines(links.filter(own), { color, width: 2.2 }, 1, "links");
    });
    // A cross sits towards the end that did not hear, or beside a sender whom nobody could hear.
    const drops = networks.flatMap((network) => network.drops);
    lines(drops.filter(known), { color: DROP_COLOUR, width: 1.1, dash: small ? "dot" : "solid" }, 0.6, "lost");
    const placed = drops.filter(([from]) => rows.has(from));
    const crosses = placed.map(([from, to]) => {
      const [start, end] = [place(from), place(rows.has(to) ? to : from)];
      return start.map((value, axis) => value + 0.62 * (end[axis] - value));
    });
    const silent = [...new Set(networks.flatMap((network) => network.silent))].filter((id) => rows.has(id));
    const ring = (color, size) => ({ symbol: "circle-open", color, size, line: { width: 2 } });
    marks(silent.map(place), ring(DROP_COLOUR, small ? 27 : 14), "silent");
    marks(rows.has(chosen) ? [place(chosen)] : [], ring(INK, small ? 36 : 19), "chosen");

    const [low, high] = this.#bounds.up;
    const slack = Math.max(0, 2 - (high - low)) / 2;
    const marker = {
      color: vehicles.up, colorscale: HEIGHT_SCALE, cmin: low - slack, cmax: high + slack,
      opacity: vehicles.phase.map((phase) => (phase === DEAD ? 0.25 : 1)),
      line: { color: INK, width: small ? 1.2 : 0.6 },
    };
    const pointed = {
      mode: "markers", name: "vehicles", hoverinfo: "all",
      customdata: vehicles.vehicle.map((id, row) => [id, vehicles.up[row]]),
      hovertemplate: "Vehicle %{customdata[0]}, up %{customdata[1]:.1f} m<extra></extra>",
    };
    const colorbar = {
      title: { text: "Up (m)", side: "right" }, thickness: 10, outlinewidth: 0,
      len: 0.77, y: 1, yanchor: "top", ypad: 0,
    };
    const positions = AXES.map((axis) => vehicles[axis]);
    if (small) {
      // `standoff` moves a symbol backwards, so a reversed one ends up ahead of its vehicle.
      const angle = vehicles.heading.map((heading) => (heading * 180) / Math.PI - 180);
      const nose = { symbol: "triangle-down", size: 9, color: INK, standoff: 11.5, angle };
      add(positions, { mode: "markers", marker: nose, name: "headings" }, false);
    }
    const labels = small && { mode: "markers+text", text: vehicles.vehicle.map(String), textfont: { size: 11 } };
    add(
      positions,
      { ...pointed, ...labels, marker: { ...marker, size: small ? 19 : 6, colorbar } },
      { ...pointed, marker: { ...marker, size: small ? 8 : 4 } },
    );
    const cross = { symbol: "x-thin", color: DROP_COLOUR, line: { color: DROP_COLOUR, width: 2.2 } };
    const beside = small && { angle: 90, standoff: placed.map(([, to]) => (rows.has(to) ? 0 : 21)) };
    marks(crosses, { ...cross, size: small ? 8 : 5, ...beside }, "drops");
    return Plotly.react(this.#element, traces, this.#layout());
  }

  // The view only ever grows, so that it does not shake as vehicles move.
  #widen({ vehicles, trails }) {
    for (const axis of AXES) {
      let [low, high] = this.#bounds[axis] ?? [Infinity, -Infinity];
      for (const value of [...vehicles[axis], ...trails[axis].flat()]) {
        [low, high] = [Math.min(low, value), Math.max(high, value)];
      }
      // Heights are shown with the ground or the surface, for scale.
      this.#bounds[axis] = axis === "up" ? [Math.min(low, 0), Math.max(high, 0)] : [low, high];
    }
  }

  #layout() {
    const axis = (text, name, least, share) => {
      const [low, high] = this.#bounds[name];
      const margin = Math.max(least, share * (high - low));
      return {
        title: { text, standoff: 8 }, range: [low - margin, high + margin], zeroline: false,
        gridcolor: "#edf0f3", linecolor: "#c3cbd4", showline: true, mirror: true,
      };
    };
    return {
      uirevision: this.#revision, showlegend: false, dragmode: "pan", hovermode: "closest",
      margin: { l: 62, r: 70, t: 10, b: 46 },
      font: { family: getComputedStyle(this.#element).fontFamily, size: 12, color: INK },
      xaxis: { ...axis("East (m)", "east", 5, 0.07), anchor: "y2" },
      yaxis: { ...axis("North (m)", "north", 5, 0.07), domain: [0.23, 1], scaleanchor: "x" },
      yaxis2: { ...axis("Up (m)", "up", 1, 0.2), domain: [0, 0.2], zeroline: true, zerolinecolor: "#8995a1" },
    };
  }
}
