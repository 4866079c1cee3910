// Changes on trial, each beside the rest of the traffic, and prefixes that keep changing.
import { actionButton } from "../lib/actions.js";
import { view } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { compact, count, duration, percent, words } from "../lib/format.js";
import { badge, card, code, empty, field, meter, note, row, table } from "../lib/parts.js";

export const title = "Rollouts";
export const summary = "Canary rollouts, and prompts that keep changing and so miss the cache.";

/** @typedef {import("../lib/types.js").Rollout} Rollout */

const PROMOTE = {
  name: "promote", label: "Promote", done: "has all the traffic",
  effect: "Every conversation gets the change, and the comparison starts afresh.",
};
const ROLL_BACK = {
  name: "rollback", label: "Roll back", done: "is rolled back", isGrave: true,
  effect: "No conversation gets the change any more, including those that have it now.",
};

/** @param {Rollout} rollout @returns {import("../lib/actions.js").Action} */
const setWeight = ({ weight }) => ({
  name: "weight", label: "Set weight", done: "has its new weight",
  effect: "This share of conversations gets the change. Above zero, the comparison starts afresh.",
  ask() {
    const value = Number((100 * weight).toFixed(4));
    const input = h("input", { type: "number", min: 0, max: 100, step: "any", required: true, autofocus: true, value });
    return { control: field("Percent", input), fields: () => ({ weight: input.valueAsNumber / 100 }) };
  },
});

/** @type {import("../lib/parts.js").Column<import("../lib/types.js").Side & {name: string}>[]} */
const SIDE_COLUMNS = [
  { title: "Side", cell: (side) => side.name },
  { title: "Requests", kind: "number", cell: (side) => count(side.requests) },
  { title: "Errors", kind: "number", cell: (side) => percent(side.errors) },
  { title: "Mean latency", kind: "number", cell: (side) => duration(side.latency) },
  { title: "Hit rate", kind: "number", cell: (side) => percent(side.hit_rate) },
];

/** @type {import("../lib/parts.js").Column<import("../lib/types.js").Drift>[]} */
const DRIFT_COLUMNS = [
  { title: "Prefix", cell: (drift) => code(drift.prefix) },
  { title: "Tenant", cell: (drift) => drift.tenant },
  { title: "Where", cell: ({ part, byte }) => `${part === "tools" ? "Tools" : "System prompt"}, byte ${count(byte)}` },
  { title: "What happens", cell: ({ kind }) => [
    badge(kind, "warn"), note(kind === "reordered" ? "Send them in a fixed order" : "Move what changes to the end")] },
  { title: "Variants", kind: "number", cell: (drift) => count(drift.variants) },
  { title: "Tokens lost", kind: "number", cell: (drift) => compact(drift.lost_tokens) },
];

/** @param {Rollout} rollout */
function stateOf({ weight, rolled_back_for: cause }) {
  if (cause) return cause === "operator" ? badge("rolled back", "warn") : badge(`rolled back: ${words(cause)}`, "bad");
  return weight === 0 ? badge("stopped") : weight === 1 ? badge("promoted", "good") : badge("on trial", "accent");
}

/** @param {Rollout} rollout @param {() => Promise<void>} refresh */
function rolloutCard(rollout, refresh) {
  const { name, tries, weight, canary, rest } = rollout;
  const actions = [setWeight(rollout), weight < 1 && PROMOTE, weight > 0 && ROLL_BACK];
  return card(name, stateOf(rollout),
    meter("Weight", weight, `Tries ${tries} on ${percent(weight)} of conversations`),
    table(name, SIDE_COLUMNS, [{ name: "Canary", ...canary }, { name: "The rest", ...rest }], (side) => side.name),
    row(actions.map((action) => action && actionButton(action, name, refresh))));
}

/** @param {HTMLElement} root @returns {import("../lib/types.js").OpenPage} */
export function open(root) {
  async function refresh() {
    const [{ rollouts }, { drift }] = await Promise.all([view("rollouts"), view("drift")]);
    patch(root,
      rollouts.length > 0
        ? h("div", { class: "columns two" }, rollouts.map((rollout) => rolloutCard(rollout, refresh)))
        : h("div", { class: "card" }, empty("No rollouts", "List ", code("rollouts"),
          " in the configuration to try a prompt, a pool or a scheduling policy on a share of conversations.")),
      card("Prefix drift", "", drift.length > 0
        ? table("Prefix drift", DRIFT_COLUMNS, drift, (one) => `${one.tenant} ${one.prefix}`)
        : empty("No drift seen", "A system prompt or a list of tools that is nearly the same in each request, but not ",
          "quite, loses the cache of all that follows. It would be listed here.")));
  }
  return { refresh };
}
