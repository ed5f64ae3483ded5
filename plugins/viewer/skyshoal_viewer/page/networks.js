// A card for each network: its totals, and its settings, which a live run lets you change.

import { byId, fill, fixed, key, make, say } from "./dom.js";
import { act } from "./requests.js";
import { networkColour } from "./signs.js";

const FIELDS = {
  range: { title: "Range", unit: ", m", placeholder: "no limit" },
  delay: { title: "Delay", unit: ", s", placeholder: "0" },
  jitter: { title: "Jitter", unit: ", s", placeholder: "0" },
  loss: { title: "Loss", unit: ", 0 to 1", placeholder: "0" },
  topology: { title: "Topology", unit: "", placeholder: "all links; or 1-2, 2>3" },
};

const count = (value) => value.toLocaleString("en");

// "1-2" is a link both ways, and "1>2" one way.
function parseTopology(text) {
  if (text.toLowerCase() === "none") return [];
  return text.replace(/\s*([->])\s*/g, "$1").split(/[\s,;]+/).filter(Boolean).flatMap((link) => {
    const [, from, sign, to] = link.match(/^(\d+)([->])(\d+)$/) ?? [];
    if (!sign) throw new Error(`"${link}" is not a link. Write 1-2 for both ways, or 1>2 for one.`);
    return sign === ">" ? [[+from, +to]] : [[+from, +to], [+to, +from]];
  });
}

function showTopology(pairs) {
  const all = new Set(pairs.map(String));
  const show = ([from, to]) => (!all.has(`${to},${from}`) ? `${from}>${to}` : from < to ? `${from}-${to}` : []);
  return pairs.flatMap(show).join(", ") || "none";
}

function parseSetting(name, text) {
  if (text === "") return "";
  if (name === "topology") return parseTopology(text);
  if (!Number.isFinite(+text)) throw new Error(`"${text}" is not a number. Write it like 0.5.`);
  return +text;
}

export function showSetting(name, value) {
  if (name === "topology" && Array.isArray(value)) return showTopology(value);
  return typeof value === "object" && value ? JSON.stringify(value) : String(value ?? "");
}

// Enter applies what was typed. Leaving the field in any other way puts the setting back.
function makeField(network, name, live) {
  const { title, unit, placeholder } = FIELDS[name];
  const input = make("input", { type: "text", name, placeholder, readOnly: !live });
  input.onblur = () => (input.value = input.defaultValue);
  input.onkeydown = (event) => {
    if (event.key !== "Enter" || !live) return;
    const subject = `${title} of ${network}: `;
    try {
      const values = { [name]: parseSetting(name, input.value.trim()) };
      if (input.value !== input.defaultValue) act({ do: "event", event: { action: "set", network, values } }, subject);
      input.blur();
    } catch (error) {
      say(subject + error.message);
    }
  };
  return make("label", { className: name }, title + unit, input);
}

export class NetworkCard {
  #delivered = make("span", { className: "delivered" });
  #dropped = make("span", { className: "dropped bad" });
  #inFlight = make("span", { className: "in-flight quiet" });
  #form;

  constructor({ name, backend }, index, { live, topologies = [] }) {
    const settings = Object.keys(FIELDS).filter((setting) => setting !== "topology" || topologies.includes(name));
    this.#form = make("form", {}, ...settings.map((setting) => makeField(name, setting, live)));
    const title = make("span", {}, key(networkColour(index), "━━"), make("b", {}, name), " ", make("span", { className: "quiet" }, backend));
    const rows = [make("div", {}, title, this.#delivered), make("div", {}, this.#dropped, this.#inFlight)];
    byId("networks").append(make("div", { className: "network" }, ...rows, this.#form));
  }

  show({ totals, settings }) {
    const attempts = Object.values(totals.dropped).reduce((sum, each) => sum + each, totals.delivered + totals.in_flight);
    // Rounded down, so that 100% means all.
    const share = attempts ? ` (${fixed(Math.floor((1000 * totals.delivered) / attempts) / 10)}%)` : "";
    fill(this.#delivered, [`${count(totals.delivered)} delivered${share}`]);
    fill(this.#dropped, [Object.entries(totals.dropped).map(([why, n]) => `${count(n)} ${why}`).join(", ")]);
    fill(this.#inFlight, [`${count(totals.in_flight)} in flight`]);
    for (const input of this.#form.elements) {
      input.defaultValue = showSetting(input.name, settings[input.name]);
      if (input !== document.activeElement) input.value = input.defaultValue;
    }
  }
}
