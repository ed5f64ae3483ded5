// The three views. Each draws a `picture` (see stage.js) whole, with whichever pen it is given.
// A view owns its camera, which no frame moves once the user has.

import { drawFlatAxes, drawFlatGrid, drawFloor, visibleRanges } from "./axes.js";
import { Camera } from "./camera.js";
import * as marks from "./marks.js";
import { Scenery, WATER, WATER_OPACITY } from "./scenery.js";
import { drawDarts, drawDiscs, drawDots, spread } from "./vehicles.js";

const [LEFT, RIGHT] = [62, 10];
const REACH = 14;

class View {
  fitted = true;
  scenery = new Scenery();
  #spots = new Map();

  constructor(canvas, camera) {
    Object.assign(this, { canvas, camera });
  }

  get size() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  drag(dx, dy) {
    this.fitted = false;
    this.camera.pan(dx, dy);
  }

  zoom(factor, x, y) {
    this.fitted = false;
    this.camera.zoom(factor, x, y);
  }

  // The id of the nearest vehicle within reach of that pixel, or 0.
  vehicleAt(x, y) {
    let [nearest, least] = [0, REACH];
    for (const [id, spot] of this.#spots) {
      const distance = Math.hypot(spot[0] - x, spot[1] - y);
      if (distance < least) [nearest, least] = [id, distance];
    }
    return nearest;
  }

  // Where the vehicles are, and where they are drawn: by row, and by id.
  locate({ frame: { vehicles } }, apart) {
    const places = Array.from(vehicles.east, (east, row) => this.camera.project(east, vehicles.north[row], vehicles.up[row]));
    const spots = apart ? spread(places) : places;
    this.#spots = new Map(spots.map((spot, row) => [vehicles.vehicle[row], spot]));
    return { places, spots, spotOf: (id) => this.#spots.get(id) };
  }

  // The sea ends where the terrain does, or without terrain at `extent`.
  drawScenery(pen, { surroundings }, extent, opacity = 1) {
    const { terrain } = surroundings;
    const waters = terrain ? [terrain.east, terrain.north].map((lines) => [lines[0], lines.at(-1)]) : extent;
    if (this.scenery.update(this.camera, surroundings, waters, ...this.size)) pen.image(this.scenery.canvas, opacity);
  }

  drawSwarm(pen, picture, drawVehicles) {
    const { places, spots, spotOf } = this.locate(picture, picture.labelled);
    marks.drawZones(pen, picture, this.camera);
    marks.drawFootprints(pen, picture, this.camera);
    marks.drawTrails(pen, picture, this.camera);
    marks.drawLinks(pen, picture, spotOf);
    marks.drawHops(pen, picture, spotOf);
    marks.drawPlaces(pen, picture, this.camera);
    if (picture.labelled) marks.drawLeaders(pen, places, spots);
    marks.drawRings(pen, picture, spotOf);
    drawVehicles(spots, places);
    marks.drawCrosses(pen, picture, spotOf);
  }
}

export class MapView extends View {
  constructor(canvas) {
    super(canvas, new Camera(0, Math.PI / 2));
  }

  draw(pen, picture) {
    const { camera, size: [width, height] } = this;
    camera.box = { left: LEFT, right: width - RIGHT, top: 6, bottom: height - 6 };
    if (this.fitted) camera.fit(picture.bounds);
    this.drawScenery(pen, picture, visibleRanges(camera, 1));
    drawFlatGrid(pen, camera, 1);
    this.drawSwarm(pen, picture, (spots) => drawDiscs(pen, picture, spots));
    drawFlatAxes(pen, camera, 1, width, height);
  }
}

// From the south, beneath the map and with the map's eastings. Heights fill it, at their own scale.
export class SideView extends View {
  #map;

  constructor(canvas, map) {
    super(canvas, new Camera(0, 0));
    this.#map = map;
  }

  drag(dx) {
    this.#map.drag(dx, 0);
  }

  zoom(factor, x) {
    this.#map.zoom(factor, x, this.#map.size[1] / 2);
  }

  draw(pen, picture) {
    const { camera, size: [width, height] } = this;
    const [low, high] = picture.bounds[2];
    const { left, right, top, bottom } = (camera.box = { left: LEFT, right: width - RIGHT, top: 6, bottom: height - 38 });
    camera.centre = [this.#map.camera.centre[0], 0, (low + high) / 2];
    camera.scale = this.#map.camera.scale;
    camera.stretch = (bottom - top - 10) / (high - low) / camera.scale;
    this.drawScenery(pen, picture, picture.bounds, 0.5);
    if (picture.surroundings.sea != null) {
      const [, y] = camera.project(0, 0, picture.surroundings.sea);
      pen.polygons([[left, y, right, y, right, height, left, height]], { fill: `rgb(${WATER})`, opacity: WATER_OPACITY });
    }
    drawFlatGrid(pen, camera, 2);
    if (picture.labelled) marks.drawTrails(pen, picture, camera);
    drawDots(pen, picture, this.locate(picture, false).spots);
    drawFlatAxes(pen, camera, 2, width, height);
  }
}

export class SpaceView extends View {
  constructor(canvas) {
    super(canvas, new Camera(0.45, 0.55));
  }

  drag(dx, dy, sliding) {
    this.fitted = false;
    if (sliding) this.camera.pan(dx, dy);
    else this.camera.orbit(dx, dy);
  }

  draw(pen, picture) {
    const { camera, size: [width, height] } = this;
    camera.box = { left: 38, right: width - 22, top: 24, bottom: height - 38 };
    if (this.fitted) camera.fit(picture.bounds);
    this.drawScenery(pen, picture, picture.bounds);
    drawFloor(pen, camera, picture.bounds, !picture.surroundings.terrain);
    this.drawSwarm(pen, picture, (spots, places) => {
      if (picture.labelled) marks.drawStems(pen, picture, camera, places);
      // The slack covers a pixel's worth of sloping ground, so one that has landed is not hidden.
      const slack = 1 + 2 / camera.scale / camera.toward[2];
      drawDarts(pen, picture, spots, camera, (row) => this.scenery.hides(places[row], slack));
    });
  }
}
