// The side panels: networks, the chosen vehicle and its packets, events and the log.

import { byId, fill, fixed, key, make } from "./dom.js";
import { NetworkCard, showSetting } from "./networks.js";
import { act } from "./requests.js";
import { networkColour } from "./signs.js";

const PHASES = ["disarmed", "armed", "under way", "landing", "dead"];
const ACTIONS = { radio_off: "radio off", radio_on: "radio on", kill: "killed" };
const MOST_EVENTS = 40;
const MOST_HOPS = 20;

const words = (name) => name.replaceAll("_", " ");
const brief = (value) => (value == null ? "none" : String(Math.abs(value) < 1 ? +value.toPrecision(3) : +value.toFixed(2)));
const lasting = (ns) => (ns < 1e9 ? `${brief(ns / 1e6)} ms` : `${brief(ns / 1e9)} s`);
const degrees = (radians) => Math.round((radians * 180) / Math.PI);
const row = (cells, className = "") => make("tr", { className }, ...cells.map((cell) => make("td", {}, cell)));

function describeEvent({ action, network, vehicles, reason, values = {} }) {
  const changes = Object.entries(values).map(([name, value]) => `${words(name)} ${showSetting(name, value) || "back to its default"}`);
  if (action === "set") return `${network}: ${changes.join(", ")}`;
  const what = [ACTIONS[action] ?? words(action), network, changes.join(", "), reason && `(${words(reason)})`].filter(Boolean).join(" ");
  return vehicles ? `vehicle ${vehicles.join(", ")}: ${what}` : what;
}

function describeEncounter({ kind, vehicle, other, distance }) {
  if (!other) return `vehicle ${vehicle}: ${words(kind)}`;
  return `vehicles ${vehicle} and ${other}: ${words(kind)}, ${fixed(distance)} m apart`;
}

// A backend may know only some of these.
function describeBattery({ battery, current, voltage, energy }) {
  const parts = [
    battery != null && `${fixed(100 * battery, 0)}% left`,
    current != null && `${brief(current)} A`,
    voltage != null && `${brief(voltage)} V`,
    energy != null && `${fixed(energy / 1000)} kJ used`,
  ];
  return parts.filter(Boolean).join(", ") || "unknown";
}

export class Panels {
  packet = null; // the chosen one, as { network, packet }
  #cards = [];
  #about;

  constructor(about) {
    this.#about = about;
    // On the press, since a running clock may replace the row before the release.
    byId("packets").onpointerdown = ({ target }) => {
      const { network, packet } = target.closest("tr")?.dataset ?? {};
      this.packet = packet && !this.#isChosen(network, packet) ? { network, packet } : null;
    };
  }

  show({ networks, detail, events, encounters, hops, log }) {
    networks.forEach((network, index) => (this.#cards[index] ??= new NetworkCard(network, index, this.#about)).show(network));
    byId("detail").hidden = !detail;
    byId("hint").hidden = !!detail;
    byId("radio").hidden = !(detail && this.#about.live);
    byId("kind").textContent = detail?.backend ?? "";
    if (detail) {
      this.#showVehicle(detail, networks);
      this.#showPackets(detail, networks, hops);
    }
    const happenings = [
      ...events.toReversed().map((event) => [event.at, describeEvent(event)]),
      ...encounters.slice(0, MOST_EVENTS).map((encounter) => [encounter.time_ns / 1e9, describeEncounter(encounter)]),
    ];
    fill(byId("events"), happenings.sort(([a], [b]) => b - a).map(([time, text]) => row([`${fixed(time, 2)} s`, text])));
    fill(byId("log"), log.map(({ time_ns, vehicle, level, text }) => (
      row([`${fixed(time_ns / 1e9, 2)} s`, (vehicle ? `vehicle ${vehicle}: ` : "") + text], ["DEBUG", "INFO"].includes(level) ? "" : "bad")
    )));
  }

  #isChosen(network, packet) {
    return this.packet?.network === network && this.packet.packet === String(packet);
  }

  #showVehicle({ id, state, sensors, series }, networks) {
    const silent = networks.some((network) => network.silent.includes(id));
    fill(byId("radio"), [silent ? "Restore radio" : "Cut radio"]);
    byId("radio").onclick = () => act({ do: "event", event: { action: silent ? "radio_on" : "radio_off", vehicles: [id] } });
    const vertical = state.up < -0.05 ? `${fixed(-state.up)} deep` : `${fixed(state.up)} up`;
    const speed = Math.hypot(state.v_east, state.v_north, state.v_up);
    const listed = (values) => Object.entries(values).map(([name, value]) => `${name} ${brief(value)}`).join(", ");
    const facts = [
      ["State", PHASES[state.phase] + (silent ? ", radio off" : "")],
      ["Position, m", `${fixed(state.east)} east, ${fixed(state.north)} north, ${vertical}`],
      ["Motion", `${fixed(speed)} m/s, heading ${(degrees(state.heading) + 360) % 360}°`],
      ["Attitude", state.roll == null ? "unknown" : `roll ${degrees(state.roll)}°, pitch ${degrees(state.pitch)}°`],
      ["Battery", describeBattery(state)],
      ...Object.entries(sensors).map(([name, reading]) => [name, listed(reading)]),
      ...Object.entries(series).map(([name, value]) => [name, brief(value)]),
    ];
    fill(byId("state"), facts.flatMap(([name, text]) => [make("dt", {}, name), make("dd", {}, text)]));
  }

  #showPackets({ packets, forgotten }, networks, hops) {
    fill(byId("packets"), packets.map((each) => {
      const { network, packet } = each;
      const colour = networkColour(networks.findIndex(({ name }) => name === network));
      const cells = [
        fixed(each.sent_ns / 1e9, 3),
        make("span", { title: network }, key(colour, "•"), `${each.source} → ${each.receiver || "all"}`),
        each.size, fixed(each.distance, 0), fixed(each.rssi_dbm, 0),
        each.reason ? each.outcome : `in ${lasting(each.time_ns - each.sent_ns)}`,
      ];
      const line = row(cells, `${each.reason ? "bad" : ""} ${this.#isChosen(network, packet) ? "chosen" : ""}`);
      Object.assign(line.dataset, { network, packet });
      return line;
    }));
    byId("packets").classList.toggle("partial", forgotten > 0);
    fill(byId("forgotten"), [forgotten ? `Packets before ${fixed(forgotten)} s are only in the replay.` : ""]);
    const steps = hops.slice(0, MOST_HOPS).map(({ sender, receiver, outcome }) => (
      `${sender} → ${receiver || "all"}${outcome === "delivered" ? "" : ` (${outcome})`}`
    ));
    const more = hops.length > MOST_HOPS ? `, and ${hops.length - MOST_HOPS} more` : "";
    fill(byId("hops"), [hops.length ? `Chosen packet: ${steps.join(", ")}${more}` : ""]);
  }
}
