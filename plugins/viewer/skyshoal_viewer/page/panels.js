// The legend and the side panels. Everything from the run goes in as text, never as markup.

import { DROP_COLOUR, networkColour } from "./map.js";

export const byId = (id) => document.getElementById(id);

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const PHASES = ["disarmed", "armed", "under way", "landing", "dead"];
const SETTINGS = { range: "Range, m", delay: "Delay, s", jitter: "Jitter, s", loss: "Loss, 0 to 1" };
const ACTIONS = { radio_off: "radio off", radio_on: "radio on", kill: "killed" };

const fixed = (value, digits = 1) => (value == null ? "" : (+value.toFixed(digits) || 0).toFixed(digits));
const brief = (value) => (value == null ? "none" : String(Math.abs(value) < 1 ? +value.toPrecision(3) : +value.toFixed(2)));
const lasting = (ns) => (ns < 1e9 ? `${brief(ns / 1e6)} ms` : `${brief(ns / 1e9)} s`);
const count = (value) => value.toLocaleString("en");
const key = (colour, sign) => make("span", { className: "key", style: `color: ${colour}` }, sign);

// Leaves an unchanged panel alone, so that its text can be selected and copied.
function fill(element, children) {
  const fresh = make("div", {}, ...children);
  if (fresh.textContent !== element.textContent) element.replaceChildren(...fresh.childNodes);
}

function fillRows(id, items, cells, isBad = () => false) {
  const row = (item) => cells(item).map((cell) => make("td", {}, cell));
  fill(byId(id), items.map((item) => make("tr", { className: isBad(item) ? "bad" : "" }, ...row(item))));
}

// "1-2" is a link both ways, and "1>2" one way.
function parseTopology(text) {
  if (text === "none") return [];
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

export class Panels {
  #cards = [];
  #about;
  #apply;

  // `apply` takes a function that returns an event, so that it can show what either throws.
  constructor(about, apply) {
    this.#about = about;
    this.#apply = apply;
  }

  show(frame) {
    const { networks, detail } = frame;
    fill(byId("legend"), [
      ...networks.map(({ name }, index) => make("span", {}, key(networkColour(index), "━━"), name)),
      make("span", {}, key(DROP_COLOUR, "✖"), "lost"),
      make("span", {}, key(DROP_COLOUR, "◯"), "radio off"),
      networks.some((network) => network.partial) ? make("span", { className: "quiet" }, "shortest recent links only") : "",
    ]);
    networks.forEach((network, index) => this.#showNetwork(network, index));
    byId("detail").hidden = !detail;
    byId("hint").hidden = !!detail;
    byId("radio").hidden = !(detail && this.#about.live);
    byId("kind").textContent = detail?.backend ?? "";
    if (detail) this.#showVehicle(detail, networks);
    fillRows("events", frame.events.toReversed(), (event) => [
      `${fixed(event.at, 2)} s`,
      event.action === "set"
        ? `${event.network}: ${Object.entries(event.values).map(([name, value]) => `${name} = ${value === "" ? "default" : JSON.stringify(value)}`).join(", ")}`
        : `vehicle ${event.vehicles.join(", ")}: ${ACTIONS[event.action]} ${event.network ?? ""}`,
    ]);
    fillRows(
      "log", frame.log,
      (line) => [`${fixed(line.time, 2)} s`, (line.vehicle ? `vehicle ${line.vehicle}: ` : "") + line.text],
      (line) => !["DEBUG", "INFO"].includes(line.level),
    );
  }

  #showNetwork(network, index) {
    const card = (this.#cards[index] ??= this.#makeCard(network, index));
    const { delivered = 0, ...dropped } = network.totals;
    const attempts = Object.values(dropped).reduce((sum, each) => sum + each, delivered);
    const share = attempts ? ` (${fixed((100 * delivered) / attempts)}%)` : "";
    fill(card.delivered, [`${count(delivered)} delivered${share}`]);
    fill(card.dropped, [Object.entries(dropped).map(([why, n]) => `${count(n)} ${why}`).join(", ")]);
    for (const input of card.form.elements) {
      const value = network.settings[input.name] ?? "";
      if (input !== document.activeElement) input.value = Array.isArray(value) ? showTopology(value) : value;
    }
  }

  #makeCard({ name, backend }, index) {
    const labels = { ...SETTINGS };
    if (this.#about.topologies?.includes(name)) labels.topology = "Topology";
    const fields = Object.entries(labels).map(([setting, label]) => {
      const placeholder = { range: "no limit", topology: "all links; or 1-2, 2>3" }[setting] ?? "0";
      const input = make("input", { type: "text", name: setting, placeholder, readOnly: !this.#about.live });
      input.addEventListener("keydown", (event) => event.key === "Enter" && input.blur());
      input.onchange = () => this.#apply(() => (
        { action: "set", network: name, values: { [setting]: parseSetting(setting, input.value.trim()) } }
      ));
      return make("label", { className: setting }, label, input);
    });
    const card = {
      delivered: make("span", { className: "delivered" }),
      dropped: make("p", { className: "dropped bad" }),
      form: make("form", {}, ...fields),
    };
    const title = make("span", {}, key(networkColour(index), "━━"), make("b", {}, name), " ", make("span", { className: "quiet" }, backend));
    byId("networks").append(make("div", { className: "network" }, make("div", {}, title, card.delivered), card.dropped, card.form));
    return card;
  }

  #showVehicle({ id, state, sensors, series, packets }, networks) {
    const silent = networks.some((network) => network.silent.includes(id));
    fill(byId("radio"), [silent ? "Restore radio" : "Cut radio"]);
    byId("radio").onclick = () => this.#apply(() => ({ action: silent ? "radio_on" : "radio_off", vehicles: [id] }));
    const vertical = state.up < -0.05 ? `${fixed(-state.up)} deep` : `${fixed(state.up)} up`;
    const speed = Math.hypot(state.v_east, state.v_north, state.v_up);
    const listed = (values) => Object.entries(values).map(([name, value]) => `${name} ${brief(value)}`).join(", ");
    const facts = [
      ["State", PHASES[state.phase] + (silent ? ", radio off" : "")],
      ["Position, m", `${fixed(state.east)} east, ${fixed(state.north)} north, ${vertical}`],
      ["Motion", `${fixed(speed)} m/s, heading ${(Math.round((state.heading * 180) / Math.PI) + 360) % 360}°`],
      ["Battery", `${brief(state.current)} A, ${brief(state.voltage)} V, ${fixed(state.energy / 1000)} kJ used`],
      ...Object.entries(sensors).map(([name, reading]) => [name, listed(reading)]),
      ...Object.entries(series).map(([name, value]) => [name, brief(value)]),
    ];
    fill(byId("state"), facts.flatMap(([name, text]) => [make("dt", {}, name), make("dd", {}, text)]));
    fillRows(
      "packets", packets,
      (packet) => [
        fixed(packet.sent_ns / 1e9, 3),
        make("span", { title: packet.network },
          key(networkColour(networks.findIndex(({ name }) => name === packet.network)), "•"),
          `${packet.source} → ${packet.receiver || "all"}`),
        packet.size, fixed(packet.distance, 0), fixed(packet.rssi_dbm, 0),
        packet.reason ? packet.outcome : `in ${lasting(packet.time_ns - packet.sent_ns)}`,
      ],
      (packet) => packet.reason,
    );
  }
}
