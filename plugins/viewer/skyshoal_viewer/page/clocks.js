// The two clocks have the same controls: one is the run's own, and one plays a recording.

import { byId, make, select } from "./dom.js";
import { act } from "./requests.js";

const TRUST_MS = 500;

export class LiveClock {
  time = 0;
  #paused = false;
  #pressedAt = -Infinity;

  constructor() {
    byId("speed").append(make("option", { value: "max" }, "max"));
    byId("slider").disabled = true;
    byId("stop").hidden = false;
    byId("stop").onclick = () => confirm("End the run now?") && act({ do: "stop" });
  }

  toggle() {
    this.#press(!this.#paused, { do: this.#paused ? "resume" : "pause" });
  }

  step(seconds) {
    if (seconds > 0) this.#press(true, { do: "step", value: seconds });
  }

  seek() {}

  setSpeed(speed) {
    act({ do: "speed", value: speed === "max" ? null : +speed });
  }

  show(frame) {
    // A frame that was made before the last press must not undo it.
    if (performance.now() > this.#pressedAt + TRUST_MS) this.#paused = frame.paused;
    byId("status").textContent = frame.paused ? "paused" : "live";
    byId("play").textContent = this.#paused ? "Run" : "Pause";
    for (const id of ["play", "step", "speed"]) byId(id).disabled = !frame.lockstep;
    if (byId("speed") !== document.activeElement) select(byId("speed"), String(frame.speed ?? "max"), `${frame.speed}×`);
  }

  #press(paused, request) {
    [this.#paused, this.#pressedAt] = [paused, performance.now()];
    act(request);
  }
}

export class ReplayClock {
  #duration;
  #paused = true;
  #speed = 1;
  #from = 0;
  #since = 0;

  constructor({ duration, marks, status }) {
    this.#duration = duration;
    byId("slider").oninput = () => this.seek(+byId("slider").value);
    byId("marks").append(...marks.map((value) => make("option", { value })));
    byId("status").textContent = status === "ok" ? "replay" : `replay: ${status}`;
  }

  get time() {
    const played = this.#paused ? 0 : ((performance.now() - this.#since) / 1000) * this.#speed;
    return Math.min(this.#from + played, this.#duration);
  }

  toggle() {
    this.seek(this.#paused && this.time === this.#duration ? 0 : this.time);
    this.#paused = !this.#paused;
  }

  step(seconds) {
    this.seek(+(this.time + seconds).toFixed(9));
    this.#paused = true;
  }

  seek(time) {
    // The slider rounds its value, which could stop it just short of the end.
    const from = time > this.#duration - 1e-9 ? this.#duration : Math.max(0, time);
    [this.#from, this.#since] = [from, performance.now()];
  }

  setSpeed(speed) {
    this.seek(this.time);
    this.#speed = +speed;
  }

  show() {
    if (this.time === this.#duration) this.step(0);
    byId("slider").value = this.time;
    byId("play").textContent = this.#paused ? "Play" : "Pause";
  }
}
