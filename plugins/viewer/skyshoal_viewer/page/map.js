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
const MOST_LABELLED = 40;
const MOST_CROSSES = 200;
// SVG saves as a vector figure and needs no graphics card. Past this many marks it is too slow.
const MOST_AS_SVG = 300;

export class SwarmMap {
  #element;
  #bounds;
  #revision = 1;
  #busyUntil = 0;
  #vector = true;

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
      addEventListener(end, () => (this.#busyUntil = Math.min(this.#busyUntil, performance.now() + 50)), true);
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
    const kind = this.#vector ? { format: "svg" } : { format: "png", scale: 2 };
    Plotly.downloadImage(this.#element, { filename, width, height, ...kind });
  }

  draw(frame, chosen) {
    const { vehicles, trails, networks } = frame;
    if (!vehicles.vehicle.length) return;
    const small = vehicles.vehicle.length <= MOST_LABELLED;
    this.#vector = vehicles.vehicle.length <= MOST_AS_SVG;
    this.#widen(frame);
    const rows = new Map(vehicles.vehicle.map((id, row) => [id, row]));
    const place = (id) => AXES.map((axis) => vehicles[axis][rows.get(id)]);
    const known = (pair) => pair.every((id) => rows.has(id));
    const own = (pair) => pair.includes(chosen);

    const traces = [];
    const add = ([east, north, up], style, beneath = false) => {
      const base = { type: this.#vector ? "scatter" : "scattergl", x: east, hoverinfo: "skip" };
      traces.push({ ...base, y: north, ...style });
      if (beneath) traces.push({ ...base, y: up, yaxis: "y2", ...beneath });
    };
    const columns = (points) => AXES.map((_, axis) => points.map((point) => point[axis]));
    const marks = (points, marker, name) => add(columns(points), { mode: "markers", marker, name });
    // Thousands of lines as one shape draw far faster than as a trace, with or without WebGL.
    const shapes = [];
    const stroke = (path, name, line, opacity = 1, yref = "y") =>
      path && shapes.push({ type: "path", layer: "between", path, name, line, opacity, yref });
    const lines = (pairs, ...look) => {
      const ends = pairs.map((pair) => pair.map((id) => place(id).slice(0, 2)));
      stroke(ends.map(([from, to]) => `M${from}L${to}`).join(""), ...look);
    };
    const trailPath = (ys) =>
      trails.east.map((xs, row) => `M${xs.map((x, i) => `${x},${ys[row][i]}`).join("L")}`).join("");

    const grey = { color: small ? "#aab5c1" : "#d5dbe2", width: small ? 1.2 : 1 };
    stroke(trailPath(trails.north), "trails", grey);
    if (small) stroke(trailPath(trails.up), "trails", grey, 1, "y2");
    networks.forEach((network, index) => {
      const [links, color] = [network.links.filter(known), networkColour(index)];
      lines(links.filter((pair) => !own(pair)), "links", { color, width: small ? 1.8 : 1 }, 0.7);
      lines(links.filter(own), "links", { color, width: 2.2 });
    });
    // A cross sits towards the end that did not hear, or beside a sender whom nobody could hear.
    const drops = networks.flatMap((network) => network.drops);
    lines(drops.filter(known), "lost", { color: DROP_COLOUR, width: 1, dash: small ? "dot" : "solid" }, 0.7);
    const placed = drops.filter(([from, to]) => rows.has(from) && (drops.length <= MOST_CROSSES || !to || own([from, to])));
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
      opacity: vehicles.phase.includes(DEAD) ? vehicles.phase.map((phase) => (phase === DEAD ? 0.25 : 1)) : 1,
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
      add(positions, { mode: "markers", marker: nose, name: "headings" });
    }
    const labels = small && { mode: "markers+text", text: vehicles.vehicle.map(String), textfont: { size: 11 } };
    add(
      positions,
      { ...pointed, ...labels, marker: { ...marker, size: small ? 19 : 5.5, colorbar } },
      small && { ...pointed, marker: { ...marker, size: 8 } },
    );
    if (!small) {
      const tick = Math.max(0.1, (this.#bounds.east[1] - this.#bounds.east[0]) / 500);
      const dashes = vehicles.east.map((east, row) => `M${east - tick},${vehicles.up[row]}L${east + tick},${vehicles.up[row]}`);
      stroke(dashes.join(""), "heights", { color: INK, width: 3 }, 0.6, "y2");
      traces.push({ x: [], y: [], yaxis: "y2" }); // keeps the lower panel
    }
    const cross = { symbol: "x-thin", color: DROP_COLOUR, line: { color: DROP_COLOUR, width: 2.2 } };
    const beside = small && { angle: 90, standoff: placed.map(([, to]) => (rows.has(to) ? 0 : 21)) };
    marks(crosses, { ...cross, size: small ? 8 : 5, ...beside }, "drops");
    return Plotly.react(this.#element, traces, { ...this.#layout(), shapes });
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
