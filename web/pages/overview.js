// What Reckon saves and how the traffic is doing.
import { view } from "../lib/api.js";
import { drawChart, releaseChart } from "../lib/chart.js";
import { h, patch } from "../lib/dom.js";
import { clock, compact, count, decimal, duration, percent, plural, times } from "../lib/format.js";
import { readHistory } from "../lib/history.js";
import { code, figure, noTraffic, notice, segment, strip } from "../lib/parts.js";
import { qualityPanel } from "./overview-quality.js";
import { savingsCards } from "./overview-savings.js";

export const title = "Overview";
export const summary = "What Reckon saves, what that costs in accuracy, and how the traffic is doing.";

/** @typedef {import("../lib/history.js").Summary} Summary */
/**
 * @typedef {import("../lib/chart.js").Look & {title: string, about: string, value: keyof Summary,
 *   headline?: keyof Summary, predicted?: keyof Summary}} Trend
 */

const RANGES = { "5 min": 300, "15 min": 900, "1 hour": 3600 };
const SHARE = { min: 0, max: 1 };

/** @type {Trend[]} */
const TRENDS = [
  { title: "Tokens saved", about: "Estimated", value: "savedTokens", type: "bar", hue: "accent", format: compact },
  { title: "Time saved", about: "Estimated", value: "savedSeconds", type: "bar", hue: "accent", format: duration },
  { title: "Requests thinking", about: "Of chat, Responses and Messages requests", value: "thinking", type: "line",
    hue: "accent", format: percent, axis: SHARE },
  { title: "Cache hit rate", about: "Of prompt tokens; dashed is predicted", value: "hitRate",
    predicted: "predictedHitRate", type: "line", hue: "teal", format: percent, axis: SHARE },
  { title: "p95 latency", about: "Time to first token, median of the 5 s periods", value: "highestP95", headline: "medianP95",
    type: "line", hue: "teal", format: duration },
  { title: "Replica skew", about: "The busiest replica’s requests ÷ the mean; 1× is even", value: "skew", type: "line", hue: "teal",
    format: times, axis: { beginAtZero: false, suggestedMin: 1, suggestedMax: 2 } },
];

/** @param {Trend} trend */
function trendCard(trend) {
  const [head, canvas] = [h("div"), h("canvas", { role: "img" })];
  return {
    canvas,
    element: h("section", { class: "card trend" }, head, h("div", { class: "chart" }, canvas)),
    /** @param {ReturnType<typeof readHistory>} history */
    draw({ steps, whole }) {
      const { title: label, format, value, predicted } = trend;
      patch(head, figure(label, format(whole[trend.headline ?? value]), trend.about));
      const values = steps.map((step) => step[value]);
      const seen = values.flatMap((one) => one ?? []);
      canvas.ariaLabel = `${label} over time, between ${format(Math.min(...seen))} and ${format(Math.max(...seen))}`;
      const series = [{ label, values, isDashed: false }];
      if (predicted) series.push({ label: "Predicted", values: steps.map((step) => step[predicted]), isDashed: true });
      drawChart(canvas, trend, steps.map((step) => clock(step.time * 1000)), series);
    },
  };
}

/** @param {import("../lib/types.js").Overview} overview */
const warnings = ({ shadow, audit_lost }) => [
  shadow && notice("warn", "Shadow mode: Reckon changes no request. The savings are what it would have saved."),
  audit_lost > 0 && notice("bad", `${plural(audit_lost, "audit record")} could not be written. Check the disk under `,
    code("audit.path"), "."),
];

/** @param {import("../lib/types.js").Overview} overview @param {import("../lib/types.js").Fleet} fleet
 * @param {Summary} whole @param {string} range */
function status(overview, { replicas, queued }, whole, range) {
  const up = replicas.filter((replica) => replica.state === "up").length;
  const tone = up === 0 ? "bad" : up < replicas.length ? "warn" : "";
  return strip(
    figure("Replicas up", `${up} of ${replicas.length}`, h("a", { href: "#/fleet" }, "See the fleet"), tone),
    figure("Requests served", count(whole.requests), `In the last ${range}`),
    figure("Queued", count(queued), "Waiting for a replica"),
    overview.max_loss === undefined
      ? figure("Reasoning price", decimal(overview.price), h("a", { href: "#/playground" }, "Try another"))
      : figure("Points that may be lost", decimal(overview.max_loss), code("reasoning.max_loss")));
}

/** @param {HTMLElement} root @returns {import("../lib/types.js").OpenPage} */
export function open(root) {
  /** @type {[import("../lib/types.js").Overview, import("../lib/types.js").Fleet,
   *   import("../lib/types.js").Quality] | undefined} */
  let latest;
  let [range] = Object.entries(RANGES);
  let isOpen = true;
  const cards = TRENDS.map(trendCard);
  const [alerts, panel] = [h("div", { class: "stack" }), qualityPanel()];
  const [top, picker] = [h("div", { class: "stack" }), h("div", { class: "segments", role: "group" })];
  picker.ariaLabel = "Range of time";
  const trends = h("div", { class: "stack", hidden: true },
    h("div", { class: "heading" }, h("h2", {}, "Over time"), picker),
    h("div", { class: "columns three" }, cards.map((card) => card.element)));
  root.append(alerts, panel.element, top, trends);

  function draw() {
    if (!latest || !isOpen) return;
    const [overview, fleet, quality] = latest;
    const history = readHistory(overview, range[1], overview.now);
    const hasTraffic = overview.savings.length + overview.history.length > 0;
    patch(alerts, warnings(overview));
    alerts.hidden = !alerts.firstChild;
    panel.draw(quality);
    patch(top, status(overview, fleet, history.whole, range[0]),
      hasTraffic ? savingsCards(overview) : h("div", { class: "card" }, noTraffic()));
    patch(picker, Object.entries(RANGES).map((one) => segment(one[0], one[0] === range[0], () => choose(one))));
    trends.hidden = !hasTraffic;
    if (hasTraffic) for (const card of cards) card.draw(history);
  }

  /** @param {[string, number]} chosen */
  function choose(chosen) {
    range = chosen;
    draw();
  }

  return {
    async refresh() {
      latest = await Promise.all([view("overview"), view("fleet"), view("quality")]);
      draw();
    },
    close() {
      isOpen = false;
      panel.close();
      for (const card of cards) releaseChart(card.canvas);
    },
  };
}
