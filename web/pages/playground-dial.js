// The price of reasoning, and what another would change: for the prompt, and for recent traffic.
import { h, patch } from "../lib/dom.js";
import { compact, count, decimal, plural, sum } from "../lib/format.js";
import { badge, card, code, facts, muted, note, row, segment } from "../lib/parts.js";
import { modeBadge, modeOf, scoreOf } from "../lib/reasons.js";

/** @typedef {import("../lib/types.js").Explanation} Explanation */
/** @typedef {import("../lib/types.js").Decision} Decision */

// As in src/config/reasoning.h.
const NAMED = new Map([[2, "thorough"], [6, "balanced"], [12, "frugal"]]);
const STOPS = [0.25, 0.5, 1, 1.5, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 24, 48, 100];

/** @param {Explanation} configured @param {Explanation} [dialled] */
function changeToPrompt({ decision: before }, dialled) {
  if (!modeOf(before)) return muted("It is refused before reasoning is decided.");
  const after = dialled?.decision ?? before;
  if (modeOf(after) !== modeOf(before)) return row("Reasoning goes from ", modeBadge(before), " to ", modeBadge(after));
  const score = scoreOf(after);
  const worth = score > 0 ? `It is worth thinking up to a price of ${decimal(score)}.` : "No gain is predicted.";
  return [
    row(dialled ? "Reasoning stays " : "Reasoning is ", modeBadge(after)),
    note(after.why === "predicted" ? worth : "The price does not decide this one."),
  ];
}

/** @param {Decision[]} decisions @param {number} [price] */
function changeToTraffic(decisions, price) {
  const priced = decisions.map(({ record }) => record).filter((record) => record.why === "predicted");
  if (priced.length === 0) return muted("The price has decided no recent request.");
  const thought = priced.filter((record) => scoreOf(record) >= (record.price ?? 0));
  const now = `${count(thought.length)} of ${plural(priced.length, "request")}`;
  if (price === undefined) return [`${now} thought`, note("Of those that the price decided.")];
  const would = priced.filter((record) => scoreOf(record) >= price * (record.price_factor ?? 1));
  const more = sum(would, (record) => record.cost ?? 0) - sum(thought, (record) => record.cost ?? 0);
  return [
    `${now} thought; ${count(would.length)} would`,
    more !== 0 && note(`An estimated ${compact(Math.abs(more))} ${more > 0 ? "more" : "fewer"} tokens.`),
  ];
}

/** @param {() => void} onMove */
export function reasoningDial(onMove) {
  let configuredPrice = NaN;
  let stops = STOPS;
  /** @type {number | undefined} Unset while the dial is at the configured price. */
  let price;
  /** @type {Decision[]} */
  let recent = [];
  const slider = h("input", { type: "range", min: 0, "aria-label": "Price of reasoning" });
  slider.oninput = () => move(stops[slider.valueAsNumber]);
  const [value, presets, forPrompt, forTraffic, hint] =
    [h("div", { class: "row" }), h("div", { class: "segments" }), h("div", { role: "status" }), h("div"), note()];

  /** @param {number} to */
  function move(to) {
    price = to === configuredPrice ? undefined : to;
    draw();
    onMove();
  }

  function draw() {
    const shown = price ?? configuredPrice;
    stops = [...new Set([...STOPS, configuredPrice, shown])].sort((a, b) => a - b);
    Object.assign(slider, { max: stops.length - 1, value: stops.indexOf(shown), ariaValueText: decimal(shown) });
    patch(value, price === undefined && badge("as configured"), h("strong", { class: "price" }, decimal(shown)));
    patch(presets, [...NAMED].map(([named, name]) => segment(name, named === shown, () => move(named))));
    patch(forTraffic, changeToTraffic(recent, price));
    patch(hint, price === undefined
      ? "The points of accuracy that a thousand tokens of thinking must gain. Moving it changes only this page."
      : [`The router's price is still ${decimal(configuredPrice)}. To use this one, set `,
        code(`reasoning.price: ${NAMED.get(price) ?? price}`), "."]);
  }

  return {
    element: card("Reasoning dial", value,
      h("div", { class: "dial" }, slider, muted("Thinks more"), presets, muted("Saves more")),
      facts({ "This prompt": forPrompt, "Recent traffic": forTraffic }), hint),
    price: () => price,
    /** @param {number} configured @param {Decision[]} decisions */
    update(configured, decisions) {
      [configuredPrice, recent] = [configured, decisions];
      draw();
    },
    /** @param {Explanation} [configured] @param {Explanation} [dialled] */
    compare: (configured, dialled) =>
      patch(forPrompt, configured ? changeToPrompt(configured, dialled) : muted("None yet.")),
  };
}
