// Two pens with the same methods: one paints the screen, and one writes the saved image.
// A path is [x, y, x, y, …] in pixels. A style has any of fill, stroke, width, dash and opacity.

export const INK = "#1c2733";
const FONT = 'system-ui, "Liberation Sans", sans-serif';
const TEXT = { fill: INK, size: 12, align: "center", angle: 0, halo: false };
const SOLID = [];
const ruler = new OffscreenCanvas(1, 1).getContext("2d");

export function textWidth(text) {
  ruler.font = `${TEXT.size}px ${FONT}`;
  return ruler.measureText(text).width;
}

export class CanvasPen {
  #context;
  #styles = {};

  // Starts from a blank canvas, so nothing of the last frame can stay behind.
  constructor(canvas) {
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    // The hint keeps drawing on the processor, which is far faster than an emulated graphics card.
    const context = (this.#context = canvas.getContext("2d", { alpha: false, willReadFrequently: true }));
    context.resetTransform();
    this.#use({ fill: "white" });
    context.fillRect(0, 0, width, height);
    context.scale(devicePixelRatio, devicePixelRatio);
  }

  lines(paths, style) {
    this.#use(style);
    for (const path of paths) {
      this.#trace(path);
      this.#context.stroke();
    }
  }

  polygons(paths, style) {
    this.#use(style);
    for (const path of paths) {
      this.#trace(path);
      this.#context.closePath();
      this.#paint(style);
    }
  }

  circles(centres, radius, style) {
    this.#use(style);
    for (const [x, y] of centres) {
      this.#context.beginPath();
      this.#context.arc(x, y, radius, 0, 2 * Math.PI);
      this.#paint(style);
    }
  }

  text(x, y, text, style) {
    const { fill, size, align, angle, halo } = { ...TEXT, ...style };
    const context = this.#context;
    this.#use({ fill, stroke: "white", width: 3 });
    context.save();
    Object.assign(context, { font: `${size}px ${FONT}`, textAlign: align, textBaseline: "middle", lineJoin: "round" });
    context.translate(x, y);
    context.rotate(angle);
    if (halo) context.strokeText(text, 0, 0);
    context.fillText(text, 0, 0);
    context.restore();
  }

  image(canvas, opacity) {
    this.#use({ opacity });
    this.#context.drawImage(canvas, 0, 0);
  }

  #use({ fill = "white", stroke = INK, width = 1, dash = SOLID, opacity = 1 }) {
    // A line of one pixel of the screen is drawn many times faster than any wider one.
    const lineWidth = width < 1 ? Math.min(width, 1 / devicePixelRatio) : width;
    // Setting a style costs more than a short line does, so only changes are made.
    const [context, last] = [this.#context, this.#styles];
    if (fill !== last.fill) context.fillStyle = fill;
    if (stroke !== last.stroke) context.strokeStyle = stroke;
    if (lineWidth !== last.lineWidth) context.lineWidth = lineWidth;
    if (opacity !== last.opacity) context.globalAlpha = opacity;
    if (dash !== last.dash) context.setLineDash(dash);
    this.#styles = { fill, stroke, lineWidth, opacity, dash };
  }

  #trace(path) {
    this.#context.beginPath();
    for (let at = 0; at < path.length; at += 2) this.#context.lineTo(path[at], path[at + 1]);
  }

  #paint({ fill, stroke }) {
    if (fill) this.#context.fill();
    if (stroke) this.#context.stroke();
  }
}

export function svgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) if (value != null) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const pathData = (path) => `M${path.map((value) => +value.toFixed(2)).join(" ")}`;
const painted = ({ fill = "none", stroke, width, dash, opacity }) => (
  { fill, stroke, "stroke-width": width, "stroke-dasharray": dash?.join(" "), opacity }
);

export class SvgPen {
  constructor(box) {
    this.element = svgElement("svg", { ...box, "font-family": FONT });
  }

  lines(paths, style) {
    if (paths.length) this.#add("path", { d: paths.map(pathData).join(""), ...painted(style) });
  }

  polygons(paths, style) {
    for (const path of paths) this.#add("path", { d: `${pathData(path)}Z`, ...painted(style) });
  }

  circles(centres, r, style) {
    for (const [x, y] of centres) this.#add("circle", { cx: x.toFixed(2), cy: y.toFixed(2), r, ...painted(style) });
  }

  text(x, y, text, style) {
    const { fill, size, align, angle, halo } = { ...TEXT, ...style };
    const attributes = {
      fill, "font-size": size, dy: "0.35em", "text-anchor": { left: "start", center: "middle", right: "end" }[align],
      transform: `translate(${x.toFixed(2)} ${y.toFixed(2)}) rotate(${(angle * 180) / Math.PI})`,
    };
    if (halo) this.#add("text", { ...attributes, stroke: "white", "stroke-width": 3, "stroke-linejoin": "round" }, text);
    this.#add("text", attributes, text);
  }

  image(canvas, opacity) {
    this.#add("image", { href: canvas.toDataURL(), width: canvas.width, height: canvas.height, opacity });
  }

  #add(...element) {
    this.element.append(svgElement(...element));
  }
}
