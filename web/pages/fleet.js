// Each replica's health, load and cache, and the means to take one out of service.
import { actionButton } from "../lib/actions.js";
import { view } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { UNKNOWN, compact, count, host, milliseconds, percent, sum } from "../lib/format.js";
import { card, code, decisionsLink, empty, figure, meter, note, row, strip, table } from "../lib/parts.js";

export const title = "Fleet";
export const summary = "Each replica's health, load and cache.";

/** @typedef {import("../lib/types.js").Replica} Replica */

const STATES = {
  up: { tone: "good", meaning: "" },
  down: { tone: "bad", meaning: "Fails its probes" },
  asleep: { tone: "warn", meaning: "Gets nothing until it wakes" },
  ejected: { tone: "warn", meaning: "Rests after failures" },
  drained: { tone: "warn", meaning: "Gets no new requests" },
  quarantined: { tone: "bad", meaning: "Gets nothing" },
};

const DRAIN = {
  name: "drain", label: "Drain", done: "is drained",
  effect: "Open requests finish. Until you restore it, it gets no new ones, except for responses that it stores.",
};
const QUARANTINE = {
  name: "quarantine", label: "Quarantine", done: "is in quarantine", isGrave: true,
  effect: "It gets nothing at all until you restore it. Responses that it stored cannot be reached meanwhile.",
};
const RESTORE = {
  name: "restore", label: "Restore", done: "is restored",
  effect: "It gets traffic again, as long as it passes its probes.",
};
const RESET = {
  name: "reset-cache", label: "Reset cache", done: "has dropped its cache", isGrave: true,
  effect: "It drops its prefix cache, for every tenant, and reads each prompt from the start again. Drain it first.",
};

/** @param {Replica} replica @param {Replica[]} fleet */
function actionsFor({ state, model }, fleet) {
  if (state === "quarantined") return [RESTORE, RESET];
  if (state === "drained") return [RESTORE, QUARANTINE, RESET];
  const isLast = state === "up" && fleet.filter((one) => one.state === "up" && one.model === model).length === 1;
  const warning = isLast ? " No other replica of its model is up." : "";
  return [...[DRAIN, QUARANTINE].map((action) => ({ ...action, effect: action.effect + warning })), RESET];
}

/**
 * @param {Replica[]} fleet @param {() => Promise<void>} refresh
 * @returns {import("../lib/parts.js").Column<Replica>[]}
 */
function columns(fleet, refresh) {
  const busiest = Math.max(...fleet.map((one) => one.in_flight));
  return [
    { title: "Replica", cell: ({ url, model, pool, ranks }) => [
      decisionsLink(host(url), { replica: url }),
      note(model ?? "No model known", pool && ` · ${pool}`, ranks && ` · ${ranks.length} ranks`)] },
    { title: "State", cell: ({ state }) => [
      h("span", { class: `badge dot ${STATES[state].tone}` }, state), note(STATES[state].meaning)] },
    { title: "In flight", cell: (r) => meter("Against the busiest", r.in_flight / busiest, count(r.in_flight)) },
    { title: "KV memory", cell: ({ occupancy }) =>
      occupancy === undefined ? UNKNOWN : meter("KV memory in use", occupancy, percent(occupancy)) },
    { title: "Cached tokens", cell: (r) => [
      meter("Cache", r.cached_tokens / r.cache_size, `${compact(r.cached_tokens)} of ${compact(r.cache_size)}`),
      note(r.kv_events ? "From KV events" : "Estimated")] },
    { title: "Per token", kind: "number", cell: (r) => milliseconds(r.token_ms) },
    { title: "Actions", kind: "actions", cell: (r) =>
      row(actionsFor(r, fleet).map((action) => actionButton(action, r.url, refresh))) },
  ];
}

/** @param {HTMLElement} root @returns {import("../lib/types.js").OpenPage} */
export function open(root) {
  async function refresh() {
    const { replicas, queued } = await view("fleet");
    const up = replicas.filter((replica) => replica.state === "up").length;
    replicas.sort((a, b) => a.url.localeCompare(b.url, "en", { numeric: true }));
    patch(root,
      strip(
        figure("Replicas up", `${up} of ${replicas.length}`, "", up === 0 ? "bad" : up < replicas.length ? "warn" : ""),
        figure("In flight", count(sum(replicas, (one) => one.in_flight))),
        figure("Queued", count(queued)),
        figure("Cached tokens", compact(sum(replicas, (one) => one.cached_tokens)))),
      card("Replicas", "", replicas.length > 0
        ? table("Replicas", columns(replicas, refresh), replicas, (one) => one.url)
        : empty("No replicas", "List them under ", code("models"), ", or pass ", code("--backend URL"), ".")));
  }
  return { refresh };
}
