// What the reasoning loop has measured for one tenant on one model: the accuracy lost, and the tokens saved.
import { drawChart, releaseChart } from "../lib/chart.js";
import { h, patch } from "../lib/dom.js";
import { clock, count, decimal, percent, plural } from "../lib/format.js";
import { badge, card, code, field, figure, note } from "../lib/parts.js";

/** @typedef {import("../lib/types.js").Loop} Loop */
/** @typedef {import("../lib/types.js").Quality} Quality */
/** @typedef {import("../lib/format.js").Format} Format */

const TITLE = "Accuracy and saving";
// As in src/reasoning/loop/controller.cpp.
const WARM_UP_COMPARISONS = 64;

/** @type {Record<Loop["state"], [string, import("../lib/parts.js").Tone]>} */
const STATES = { warming_up: ["warming up", "warn"], saving: ["saving", "good"], thinking: ["little to save", ""] };

/** @param {Loop} loop */
const nameOf = ({ model, tenant }) => `${model} for ${tenant}`;

/** @param {import("../lib/types.js").Measured} measured @param {Format} format */
const range = ({ low, high }, format) => `${format(low)} to ${format(high)} (95%)`;

const notMeasured = () =>
  card(TITLE, badge("off"),
    h("p", {}, "The cost in accuracy is not measured."),
    note("With ", code("reasoning.max_loss: 1"), ", Reckon asks a sample of requests with and without thinking, ",
      "and saves as much as loses at most one point of accuracy."));

/** @param {Loop} loop @param {Quality} quality */
function explanation(loop, { shadow }) {
  if (loop.state === "warming_up")
    return `The model keeps its default until ${WARM_UP_COMPARISONS} requests have been asked both ways.`;
  return [
    shadow ? "This is what would have been lost and saved against always thinking." : "Against always thinking.",
    loop.is_bound
      ? "Every answer that thinking would have changed counts as lost, so the loss is an upper bound."
      : "The loss is an estimate: it allows for answers that differ by chance, or for your grades.",
    loop.drafts ? "Drafts are in use." : "",
    loop.budget ? `Thinking is closed after ${plural(loop.budget, "token")}.` : "",
  ].join(" ");
}

/** @param {Loop} loop @param {Quality} quality */
const figures = (loop, quality) => [
  h("div", { class: "columns two" },
    h("div", { class: "pair" },
      figure("Points of accuracy lost", decimal(loop.loss.mean),
        `${range(loop.loss, decimal)}; ${decimal(quality.max_loss)} allowed`,
        loop.loss.mean > 1.5 * (quality.max_loss ?? 0) ? "bad" : ""),
      figure("Net saving of tokens", percent(loop.saved.mean), range(loop.saved, percent))),
    h("div", { class: "pair" },
      figure("Without thinking", percent(loop.without_thinking), `Of ${plural(loop.requests, "request")}`),
      figure("Comparisons", count(loop.comparisons), "Requests asked both ways"))),
  note(explanation(loop, quality)),
];

/** @param {string} title @param {Format} format */
function chartOf(title, format) {
  const canvas = h("canvas", { role: "img", "aria-label": title });
  return {
    canvas,
    element: h("div", {}, note(title), h("div", { class: "chart" }, canvas)),
    /** @param {string[]} labels @param {import("../lib/chart.js").Series[]} series */
    draw: (labels, series) => drawChart(canvas, { type: "line", hue: "accent", format }, labels, series),
  };
}

/** @param {Loop} loop @param {"loss" | "saved"} name */
const withInterval = ({ history }, name) => [
  { label: "Mean", values: history.map((point) => point[name].mean) },
  { label: "High", values: history.map((point) => point[name].high), isDashed: true },
  { label: "Low", values: history.map((point) => point[name].low), isDashed: true },
];

export function qualityPanel() {
  let chosen = "";
  const charts = {
    loss: chartOf("Points lost, over time", decimal),
    saved: chartOf("Net saving, over time", percent),
    curve: chartOf("What another max_loss would save", percent),
  };
  const [element, head, body] = [h("div"), h("header"), h("div", { class: "stack" })];
  const measured = h("section", { class: "card", "aria-label": TITLE }, head, body,
    h("div", { class: "columns three" }, Object.values(charts).map((chart) => chart.element)));

  /** @param {Quality} quality @param {Loop} shown */
  function picker(quality, shown) {
    const onchange = (/** @type {Event} */ event) => {
      chosen = /** @type {HTMLSelectElement} */ (event.target).value;
      draw(quality);
    };
    return field("Model and tenant", h("select", { onchange }, quality.models.map((loop) =>
      h("option", { value: nameOf(loop), "data-key": nameOf(loop), selected: loop === shown }, nameOf(loop)))));
  }

  /** @param {Quality} quality */
  function draw(quality) {
    const [busiest] = [...quality.models].sort((a, b) => b.requests - a.requests);
    const loop = quality.models.find((one) => nameOf(one) === chosen) ?? busiest;
    if (!loop) {
      const waiting = card(TITLE, badge(...STATES.warming_up), h("p", {}, "No request has been measured yet."));
      return element.replaceChildren(quality.max_loss === undefined ? notMeasured() : waiting);
    }
    chosen = nameOf(loop);
    if (element.firstChild !== measured) element.replaceChildren(measured);
    patch(head, h("h2", {}, TITLE), badge(...STATES[loop.state]));
    patch(body, quality.models.length > 1 && picker(quality, loop), figures(loop, quality));
    const times = loop.history.map((point) => clock(point.time * 1000));
    charts.loss.draw(times, withInterval(loop, "loss"));
    charts.saved.draw(times, withInterval(loop, "saved"));
    charts.curve.draw(loop.curve.map((point) => decimal(point.max_loss)),
      [{ label: "Net saving", values: loop.curve.map((point) => point.saved) }]);
  }

  return { element, draw, close: () => Object.values(charts).forEach((chart) => releaseChart(chart.canvas)) };
}
