// The legend and the views together: what they show, how the pointer moves them, and saving them.

import { byId, make } from "./dom.js";
import { layOutLegend } from "./legend.js";
import { CanvasPen, SvgPen, svgElement } from "./pens.js";
import { MOST_LABELLED } from "./vehicles.js";
import { MapView, SideView, SpaceView } from "./views.js";

const AXES = ["east", "north", "up"];
const CLICK_PIXELS = 4;
const CAPTION = 28;
const NOTHING = [Infinity, -Infinity];

function widened([low, high], values) {
  for (const value of values) {
    if (value < low) low = value;
    if (value > high) high = value;
  }
  return [low, high];
}

export class Stage {
  #views;
  #backends;
  #picture;
  #seen; // for each axis, the least and the most that has been shown
  #bounds; // the same with a margin
  #waiting = false;

  constructor({ backends, bounds = {} }, onChoose) {
    const map = new MapView(byId("map"));
    this.#views = [map, new SideView(byId("side"), map), new SpaceView(byId("space"))];
    this.#backends = backends;
    this.#seen = AXES.map((axis) => bounds[axis] ?? NOTHING);
    const resizing = new ResizeObserver(() => this.#drawSoon());
    for (const view of this.#views) {
      resizing.observe(view.canvas);
      this.#listen(view, onChoose);
    }
  }

  show(frame, surroundings, chosen) {
    if (!frame.vehicles.vehicle.length) return;
    const labelled = frame.vehicles.vehicle.length <= MOST_LABELLED;
    this.#picture = { frame, surroundings, chosen, labelled, backends: this.#backends };
    this.#draw();
  }

  fit() {
    [this.#seen, this.#bounds] = [AXES.map(() => NOTHING), null];
    for (const view of this.#views) view.fitted = true;
    this.#drawSoon();
  }

  // As SVG: the views as they are on the screen, under a caption and the legend.
  save(name) {
    if (!this.#picture) return;
    const { x, y, width, height } = byId("stage").getBoundingClientRect();
    const size = { width, height: height + CAPTION };
    const whole = new SvgPen(size);
    const time = this.#picture.frame.time.toFixed(1);
    whole.element.append(svgElement("rect", { ...size, fill: "white" }));
    whole.text(16, CAPTION / 2, `${name} at ${time} s`, { align: "left", size: 14 });
    this.#drawWith((canvas) => {
      const box = canvas.getBoundingClientRect();
      const pen = new SvgPen({ x: box.x - x, y: box.y - y + CAPTION, width: box.width, height: box.height });
      whole.element.append(pen.element);
      return pen;
    });
    const href = URL.createObjectURL(new Blob([new XMLSerializer().serializeToString(whole.element)], { type: "image/svg+xml" }));
    make("a", { href, download: `swarm-${time}s.svg` }).click();
    URL.revokeObjectURL(href);
  }

  #drawSoon() {
    if (this.#waiting) return;
    this.#waiting = true;
    requestAnimationFrame(() => {
      this.#waiting = false;
      if (this.#picture) this.#draw();
    });
  }

  #draw() {
    this.#measure();
    this.#drawWith((canvas) => new CanvasPen(canvas));
  }

  #drawWith(penFor) {
    const legend = layOutLegend(this.#picture, byId("legend").clientWidth);
    byId("legend").style.height = `${legend.height}px`;
    legend.draw(penFor(byId("legend")));
    for (const view of this.#views) if (view.size.every(Boolean)) view.draw(penFor(view.canvas), this.#picture);
  }

  // The bounds only grow, and by a margin at a time, so that the views do not shake.
  #measure() {
    const { frame: { vehicles, trails, targets }, surroundings } = this.#picture;
    this.#seen = AXES.map((axis, index) => {
      const lists = [vehicles[axis], trails[axis], targets[axis], surroundings.chargers.map((place) => place[index])];
      if (axis === "up") lists.push(vehicles.ground, [0]);
      return lists.reduce(widened, this.#seen[index]);
    });
    const outgrown = this.#seen.some(([low, high], index) => !(low >= this.#bounds?.[index][0] && high <= this.#bounds[index][1]));
    if (outgrown) {
      const widest = Math.max(...this.#seen.slice(0, 2).map(([low, high]) => high - low));
      this.#bounds = this.#seen.map(([low, high], index) => {
        const margin = index < 2 ? Math.max(5, 0.09 * widest) : Math.max(1, 0.15 * (high - low));
        return [index === 2 && low === 0 ? 0 : low - margin, high + margin];
      });
    }
    const [low, high] = this.#seen[2];
    Object.assign(this.#picture, { bounds: this.#bounds, heights: [low, Math.max(high, low + 2)] });
  }

  #listen(view, onChoose) {
    const { canvas } = view;
    let press = null;
    canvas.onpointerdown = (event) => {
      press = { x: event.offsetX, y: event.offsetY, dragged: false, vehicle: view.vehicleAt(event.offsetX, event.offsetY) };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = ({ offsetX: x, offsetY: y, shiftKey, buttons }) => {
      if (!press) {
        const vehicle = view.vehicleAt(x, y);
        canvas.title = vehicle ? `Vehicle ${vehicle}` : "";
        canvas.style.cursor = vehicle ? "pointer" : "";
      } else if (press.dragged || Math.hypot(x - press.x, y - press.y) > CLICK_PIXELS) {
        view.drag(x - press.x, y - press.y, shiftKey || buttons > 1);
        press = { x, y, dragged: true };
        this.#drawSoon();
      }
    };
    canvas.onpointerup = () => press?.vehicle && onChoose(press.vehicle);
    canvas.onlostpointercapture = () => (press = null);
    canvas.oncontextmenu = (event) => event.preventDefault(); // the right button drags
    const zoom = (event) => {
      event.preventDefault();
      view.zoom(Math.exp(-event.deltaY / 500), event.offsetX, event.offsetY);
      this.#drawSoon();
    };
    canvas.addEventListener("wheel", zoom, { passive: false });
  }
}
