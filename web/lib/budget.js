// A tenant's or a key's limits and budget: how they are shown, and the fields that set them.
import { h } from "./dom.js";
import { compact, count, money } from "./format.js";
import { field, meter, muted, options } from "./parts.js";

/** @type {Record<string, string>} */
const UNITS = { requests_per_minute: "requests/min", tokens_per_minute: "tokens/min", concurrency: "at once" };

/** @param {import("./types.js").Budget} budget */
function budgetMeter({ tokens, spent_tokens, cost, spent_cost, per, used }) {
  const amounts = [
    ...(tokens ? [`${compact(spent_tokens)} of ${compact(tokens)} tokens`] : []),
    ...(cost ? [`cost ${money(spent_cost)} of ${money(cost)}`] : [])];
  return meter("Budget used", used, `${amounts.join(", ")} this ${per}`);
}

/** @param {{limits?: Record<string, number>, budget?: import("./types.js").Budget}} holder */
export function limitsOf({ limits, budget }) {
  const lines = Object.entries(limits ?? {}).map(([key, most]) => h("div", {}, `${count(most)} ${UNITS[key]}`));
  if (budget) lines.push(budgetMeter(budget));
  return lines.length > 0 ? lines : muted("none");
}

export function limitFields() {
  const rate = h("input", { type: "number", name: "rate", min: 1 });
  const tokens = h("input", { type: "number", name: "tokens", min: 1 });
  const cost = h("input", { type: "number", name: "cost", min: 0, step: "any" });
  const per = h("select", { name: "per" }, options(["month", "week", "day"]));
  const given = (/** @type {HTMLInputElement} */ input) => (input.value ? input.valueAsNumber : undefined);
  return {
    controls: [field("Requests a minute", rate), field("Budget in tokens", tokens), field("Budget in cost", cost),
      field("Budget per", per)],
    limits: () => ({
      requests_per_minute: given(rate),
      budget: tokens.value || cost.value ? { tokens: given(tokens), cost: given(cost), per: per.value } : undefined,
    }),
  };
}
