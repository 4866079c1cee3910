// The two kinds of saving. They have a card each and are never added: one is a prediction, the other an experiment.
import { h } from "../lib/dom.js";
import { compact, count, duration, percent, plural, sum } from "../lib/format.js";
import { badge, card, code, facts, figure, note } from "../lib/parts.js";

/** @typedef {import("../lib/types.js").Saving} Saving */

// As in src/telemetry/savings.cpp.
const FEWEST_COMPARED = 30;

/** @param {Saving[]} savings */
function estimated(savings) {
  const byModel = savings.map((one) =>
    [one.model, `${compact(one.estimated_tokens)} tokens, ${duration(one.estimated_seconds)}`]);
  return card("Estimated savings", badge("from predictions"),
    h("div", { class: "pair" },
      figure("Tokens", compact(sum(savings, (one) => one.estimated_tokens))),
      figure("Generation time", duration(sum(savings, (one) => one.estimated_seconds)))),
    savings.length > 1 && facts(Object.fromEntries(byModel)),
    note("Since Reckon started: the thinking that it switched off, less what it switched on."));
}

/** @param {string} label @param {import("../lib/types.js").Measured | undefined} measured
 * @param {import("../lib/format.js").Format} format */
const interval = (label, measured, format) =>
  figure(label, format(measured?.mean), measured && `${format(measured.low)} to ${format(measured.high)} (95%)`);

/** @param {Saving} one */
const measuredFor = (one) => [
  h("div", { class: "pair" },
    interval("Tokens per request", one.measured_tokens_per_request, count),
    interval("Time per request", one.measured_seconds_per_request, duration)),
  note(`${one.model}: ${plural(one.decided, "request")} decided, ${count(one.held_out)} held out.`,
    !one.measured_tokens_per_request && ` It takes ${FEWEST_COMPARED} of each.`),
];

/** @param {import("../lib/types.js").Overview} overview */
function measured({ savings, holdout }) {
  if (holdout > 0 || savings.some((one) => one.held_out > 0))
    return card("Measured savings", badge(`${percent(holdout)} held out`, "good"), savings.flatMap(measuredFor));
  return card("Measured savings", badge("off"),
    h("p", {}, "Nothing is measured, because no requests are held out."),
    note("With ", code("reasoning.holdout: 0.05"), ", one conversation in twenty keeps the model's default, ",
      "and Reckon compares the two groups."));
}

/** @param {import("../lib/types.js").Overview} overview */
export const savingsCards = (overview) =>
  h("div", { class: "columns two" }, estimated(overview.savings), measured(overview));
