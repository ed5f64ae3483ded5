// Asks for one frame at a time, so a slow browser sees fewer frames and nothing queues up.

import { LiveClock, ReplayClock } from "./clocks.js";
import { byId, say, select } from "./dom.js";
import { Panels } from "./panels.js";
import { ask, parse } from "./requests.js";
import { Stage } from "./stage.js";

const STEP = 0.1;
const FRAME_MS = 50;
const LAG_TO_FLAG = 0.25;
const MOST_SECONDS = 1e9;

const about = parse(await ask("about"));
const clock = about.live ? new LiveClock() : new ReplayClock(about);
const stage = new Stage(about, (id) => over || (byId("chosen").value = id));
const panels = new Panels(about);
let surroundings = parse(await ask("surroundings"));
let [frame, shownText, shownQuery, over] = [null, "", "", false];

const chosen = () => (byId("chosen").validity.valid ? +byId("chosen").value : 0);

function show() {
  stage.show(frame, surroundings, frame.detail?.id ?? 0);
  panels.show(frame);
  byId("time").textContent = frame.time.toFixed(1);
  byId("slider").value = frame.time;
  byId("lag").textContent = frame.lag == null ? "" : `lag ${(frame.lag * 1000).toFixed(0)} ms`;
  byId("lag").className = frame.lag > LAG_TO_FLAG ? "bad" : "";
}

async function refresh() {
  if (!chosen()) panels.packet = null;
  const query = String(new URLSearchParams({
    time: clock.time, vehicle: chosen(), lost: byId("lost").checked,
    trail: byId("trail").value, window: byId("window").value, ...panels.packet,
  }));
  const text = about.live || query !== shownQuery ? await ask(`frame?${query}`) : shownText;
  if (text !== shownText || query !== shownQuery) {
    const fresh = parse(text);
    if (fresh.surroundings !== surroundings.version) surroundings = parse(await ask("surroundings"));
    if (over) return;
    [frame, shownText, shownQuery] = [fresh, text, query];
    show();
  }
  if (!over) clock.show(frame);
}

// The error names the vehicle and the time, where an agent failed.
function showFailure({ status, error }) {
  const text = status === "crashed" ? "The run did not finish. This is its recording up to the last whole second." : error && `The run failed: ${error}`;
  Object.assign(byId("failure"), { textContent: text, hidden: !text });
}

// What needs the server goes. Panning, zooming, turning and saving do not need it.
function showEnd(status, text) {
  over = true;
  byId("status").textContent = status;
  document.body.classList.add("over");
  for (const control of document.querySelectorAll("aside input")) control.disabled = true;
  say(text);
}

async function awaitEnding() {
  let ending = null;
  while (!ending) ending = parse(await ask("ending"));
  frame = ending.frame;
  show();
  showFailure(ending);
  showEnd(ending.status === "ok" ? "ended" : ending.status, `The run has ended. To replay it: skyshoal view ${about.folder}`);
}

function followAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const wrong = [];
  const read = (name, most, use, remedy = "a number of seconds") => {
    const text = address.get(name);
    if (text && +text >= 0 && +text <= most) use(+text);
    else if (text) wrong.push(`In the address, ${name} must be ${remedy}, not "${text}".`);
  };
  read("time", Infinity, (time) => clock.seek(time));
  read("vehicle", about.backends.length, (id) => (byId("chosen").value = id || ""), `an id from 1 to ${about.backends.length}`);
  for (const id of ["trail", "window"]) read(id, MOST_SECONDS, (seconds) => select(byId(id), String(seconds), `${seconds} s`));
  if (["map", "3d", "both"].includes(address.get("view"))) byId("stage").className = byId("view").value = address.get("view");
  if (!over) say(wrong.join(" "));
}

// The keys work wherever the focus is, except in a field that they would type into or tick.
function onKey(event) {
  const { key, target } = event;
  const typing = target.matches("input[type=text], input[type=number]");
  if (key === "Escape" && !over && !target.matches(".network input")) byId("chosen").value = "";
  if (typing && (key === "Escape" || (key === "Enter" && target.id === "chosen"))) target.blur();
  const action = { " ": () => clock.toggle(), ArrowRight: () => clock.step(STEP), ArrowLeft: () => clock.step(-STEP) }[key];
  if (!action || over || typing || event.altKey || event.ctrlKey || event.metaKey) return;
  if (key === " " && target.type === "checkbox") return;
  event.preventDefault();
  if (key === " ") target.blur(); // or the key's release would also press the focused button
  action();
}

document.title = `${about.name} · Skyshoal`;
byId("name").textContent = about.name;
byId("duration").textContent = about.duration == null ? "s" : `/ ${about.duration.toFixed(1)} s`;
byId("slider").max = about.duration ?? 0;
byId("slider").style.visibility = about.duration == null ? "hidden" : "";
byId("chosen").max = about.backends.length;
if (about.backends.length > 100) byId("trail").value = 10;
showFailure(about);
followAddress();

byId("play").onclick = () => clock.toggle();
byId("step").onclick = () => clock.step(STEP);
byId("speed").onchange = () => clock.setSpeed(byId("speed").value);
byId("view").onchange = () => (byId("stage").className = byId("view").value);
byId("save").onclick = () => stage.save(about.name);
byId("fit").onclick = () => stage.fit();
addEventListener("keydown", onKey);
addEventListener("popstate", followAddress); // unlike hashchange, also when the address is the same

const ending = about.live && awaitEnding().catch(() => {});
while (!over) {
  const began = performance.now();
  try {
    await refresh();
  } catch (error) {
    if (await ask("about").then(() => false, () => true)) break;
    say(error.message);
  }
  await new Promise((resolve) => setTimeout(resolve, FRAME_MS - (performance.now() - began)));
  await new Promise(requestAnimationFrame); // which never comes while the tab is hidden
}
await ending;
if (!over && about.live) showEnd("cut off", `The run stopped answering, and may have got further than this. To replay it: skyshoal view ${about.folder}`);
if (!over) showEnd("closed", "skyshoal view has stopped.");
