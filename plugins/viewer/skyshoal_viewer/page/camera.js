// A parallel projection from [east, north, up] to pixels. The map looks straight down, the side
// view looks north along the ground, and the 3-D view looks from anywhere between.

const LEAST_TILT = 0.05;
const [LEAST_SCALE, MOST_SCALE] = [1e-5, 1e3];
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Camera {
  centre = [0, 0, 0];
  scale = 1; // pixels a metre
  stretch = 1; // how much larger the vertical scale is
  box = { left: 0, top: 0, right: 1, bottom: 1 }; // where it draws, in pixels

  // `bearing` is the direction of view, clockwise from north, and `tilt` its angle below level.
  constructor(bearing, tilt) {
    this.aim(bearing, tilt);
  }

  aim(bearing, tilt) {
    Object.assign(this, { bearing, tilt });
    const [sine, cosine, rise, run] = [Math.sin(bearing), Math.cos(bearing), Math.sin(tilt), Math.cos(tilt)];
    this.right = [cosine, -sine, 0];
    this.above = [sine * rise, cosine * rise, run];
    this.toward = [-sine * run, -cosine * run, rise];
  }

  // Gives x, y, and how much nearer to the eye the point is than the centre, in metres.
  project(east, north, up) {
    const { box, centre, right, above, toward } = this;
    const [e, n, u] = [east - centre[0], north - centre[1], up - centre[2]];
    return [
      (box.left + box.right) / 2 + (e * right[0] + n * right[1]) * this.scale,
      (box.top + box.bottom) / 2 - (e * above[0] + n * above[1] + u * above[2]) * this.scale * this.stretch,
      e * toward[0] + n * toward[1] + u * toward[2],
    ];
  }

  path(points) {
    return points.flatMap((point) => this.project(...point).slice(0, 2));
  }

  // Shows the whole of `bounds`, which has [low, high] for each axis.
  fit(bounds) {
    const { box } = this;
    const across = (direction) => bounds.reduce((sum, [low, high], axis) => sum + (high - low) * Math.abs(direction[axis]), 0);
    this.centre = bounds.map(([low, high]) => (low + high) / 2);
    this.scale = Math.max(LEAST_SCALE, Math.min((box.right - box.left) / across(this.right), (box.bottom - box.top) / across(this.above)));
  }

  // Slides over the ground, so that what was under the pointer stays under it.
  pan(dx, dy) {
    const [aside, ahead] = [-dx / this.scale, dy / this.scale / Math.sin(this.tilt)];
    const [cosine, sine] = [this.right[0], -this.right[1]];
    const [east, north, up] = this.centre;
    this.centre = [east + aside * cosine + ahead * sine, north - aside * sine + ahead * cosine, up];
  }

  zoom(factor, x, y) {
    const [dx, dy] = [x - (this.box.left + this.box.right) / 2, y - (this.box.top + this.box.bottom) / 2];
    this.pan(-dx, -dy);
    this.scale = clamp(this.scale * factor, LEAST_SCALE, MOST_SCALE);
    this.pan(dx, dy);
  }

  orbit(dx, dy) {
    this.aim(this.bearing + dx / 150, clamp(this.tilt + dy / 150, LEAST_TILT, Math.PI / 2));
  }
}
