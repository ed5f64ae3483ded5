// Asks for one frame at a time, so a slow browser sees fewer frames and nothing queues up.

import { SwarmMap } from "./map.js";
import { Panels, byId, make } from "./panels.js";

const STEP = 0.1;
const FRAME_MS = 66;
const LAG_TO_FLAG = 0.25;

async function ask(path, options) {
  const response = await fetch(path, options);
  if (!response.ok) throw new Error(await response.text());
  return response;
}

function say(text) {
  Object.assign(byId("message"), { textContent: text, hidden: !text });
}

async function act(makeRequest) {
  try {
    const body = JSON.stringify(makeRequest());
    await ask("act", { method: "POST", headers: { "Content-Type": "application/json" }, body });
    say("");
  } catch (error) {
    say(error.message);
  }
  shown = "";
}

// The two clocks have the same controls. This one is the run's own.
class LiveClock {
  time = 0;
  paused = false;
  toggle = () => act(() => ({ do: this.paused ? "resume" : "pause" }));
  step = (seconds) => seconds > 0 && act(() => ({ do: "step", value: seconds }));
  setSpeed = (speed) => act(() => ({ do: "speed", value: speed === "max" ? null : +speed }));

  constructor() {
    byId("speed").append(make("option", { value: "max" }, "max"));
    byId("slider").disabled = true;
    byId("stop").hidden = false;
    byId("stop").onclick = () => confirm("End the run now?") && act(() => ({ do: "stop" }));
  }

  show(frame) {
    this.paused = frame.paused;
    byId("slider").value = frame.time;
    byId("status").textContent = frame.paused ? "paused" : "live";
    byId("play").textContent = frame.paused ? "Run" : "Pause";
    for (const id of ["play", "step", "speed"]) byId(id).disabled = !frame.lockstep;
    const [menu, speed] = [byId("speed"), String(frame.speed ?? "max")];
    if (![...menu.options].some((option) => option.value === speed)) {
      menu.append(make("option", { value: speed }, `${speed}×`));
    }
    if (menu !== document.activeElement) menu.value = speed;
  }
}

class ReplayClock {
  paused = true;
  #speed = 1;
  #from = 0;
  #since = 0;

  constructor() {
    byId("slider").oninput = () => this.#seek(+byId("slider").value);
    byId("marks").append(...about.marks.map((value) => make("option", { value })));
    byId("status").textContent = about.status === "ok" ? "replay" : `replay: ${about.status}`;
    this.#seek(+link.get("time") || 0);
  }

  get time() {
    const played = this.paused ? 0 : ((performance.now() - this.#since) / 1000) * this.#speed;
    return Math.min(this.#from + played, about.duration);
  }

  toggle() {
    this.#seek(this.paused && this.time === about.duration ? 0 : this.time);
    this.paused = !this.paused;
  }

  step(seconds) {
    this.#seek(this.time + seconds);
    this.paused = true;
  }

  setSpeed(speed) {
    this.#seek(this.time);
    this.#speed = +speed;
  }

  show() {
    if (this.time === about.duration) this.step(0);
    byId("slider").value = this.time;
    byId("play").textContent = this.paused ? "Play" : "Pause";
  }

  #seek(time) {
    [this.#from, this.#since] = [Math.max(0, time), performance.now()];
  }
}

async function refresh() {
  const vehicle = byId("chosen").validity.valid ? +byId("chosen").value : 0;
  const query = new URLSearchParams({
    time: clock.time, vehicle, lost: byId("lost").checked,
    trail: byId("trail").value, window: byId("window").value,
  });
  if (!about.live && shown === String(query)) return clock.show();
  const text = await (await ask(`frame?${query}`)).text();
  const mark = about.live ? query + text : String(query);
  if (mark === shown) return;
  const frame = JSON.parse(text);
  if (!map.busy) {
    shown = mark;
    await map.draw(frame, vehicle);
  }
  clock.show(frame);
  panels.show(frame);
  byId("time").textContent = frame.time.toFixed(1);
  byId("lag").textContent = frame.lag == null ? "" : `lag ${(frame.lag * 1000).toFixed(0)} ms`;
  byId("lag").className = frame.lag > LAG_TO_FLAG ? "bad" : "";
}

function showEnd() {
  byId("status").textContent = "ended";
  for (const control of document.querySelectorAll("header :is(button, select, input), aside :is(button, input)")) {
    control.disabled = true;
  }
  say(about.live ? `The run has ended. To replay it: skyshoal view ${about.folder}` : "skyshoal view has stopped.");
}

const about = await (await ask("about")).json();
const link = new URLSearchParams(location.hash.slice(1));
let shown = "";

document.title = `${about.name} · Skyshoal`;
byId("name").textContent = about.name;
byId("duration").textContent = about.duration == null ? "s" : `/ ${about.duration.toFixed(1)} s`;
byId("slider").max = about.duration ?? 0;
byId("slider").style.visibility = about.duration == null ? "hidden" : "";
byId("chosen").max = about.vehicles;
byId("chosen").value = link.get("vehicle") ?? "";
if (about.vehicles > 100) byId("trail").value = 10;
for (const id of ["trail", "window"]) byId(id).value = link.get(id) ?? byId(id).value;

const clock = about.live ? new LiveClock() : new ReplayClock();
const map = new SwarmMap(byId("map"), about.bounds, (id) => (byId("chosen").value = id));
const panels = new Panels(about, (makeEvent) => act(() => ({ do: "event", event: makeEvent() })));

byId("play").onclick = () => clock.toggle();
byId("step").onclick = () => clock.step(STEP);
byId("speed").onchange = () => clock.setSpeed(byId("speed").value);
byId("save").onclick = () => map.save(`swarm-${byId("time").textContent}s`);
byId("fit").onclick = () => {
  map.fit();
  shown = "";
};
addEventListener("keydown", (event) => {
  if (event.key === "Escape") byId("chosen").value = "";
  if (event.target !== document.body) return;
  if (event.key === " ") clock.toggle();
  if (event.key === "ArrowRight") clock.step(STEP);
  if (event.key === "ArrowLeft") clock.step(-STEP);
});

for (;;) {
  const began = performance.now();
  try {
    await refresh();
  } catch (error) {
    if (await fetch("about").then(() => false, () => true)) break;
    say(error.message);
  }
  // Resting for as long as the frame took leaves the page time to answer its user.
  const took = performance.now() - began;
  await new Promise((resolve) => setTimeout(resolve, Math.max(FRAME_MS - took, Math.min(took, 500))));
  await new Promise(requestAnimationFrame); // which never comes while the tab is hidden
}
showEnd();
