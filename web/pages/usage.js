// What was used and saved, from the database: a chart of the days, and a table by tenant, key or model.
import { ApiError, view } from "../lib/api.js";
import { drawChart, releaseChart } from "../lib/chart.js";
import { h, patch } from "../lib/dom.js";
import { compact, count, money, sum } from "../lib/format.js";
import { card, empty, figure, note, options, row, strip, table } from "../lib/parts.js";

export const title = "Usage";
export const summary = "Requests, tokens and cost of all routers that share the database, by days in UTC.";

/** @typedef {import("../lib/types.js").UsageRow} UsageRow */

const MOST_ROWS = 100;
const DAY_MS = 86_400_000;
// A report reads every row of its days, so it is not made at each refresh.
const FRESH_MS = 30_000;

/** @param {UsageRow} one */
const tokensOf = (one) => one.input_tokens + one.output_tokens;

/** @param {UsageRow} one */
const nameOf = ({ tenant, key, key_name, model }) =>
  model ?? (key === undefined ? (tenant ?? "") : `${tenant}: ${key ? `${key_name} (${key})` : "other credentials"}`);

/** @type {import("../lib/parts.js").Column<UsageRow>[]} */
const COLUMNS = [
  { title: "Name", cell: nameOf },
  { title: "Requests", kind: "number", cell: (one) => count(one.requests) },
  { title: "Tokens in", kind: "number", cell: (one) => compact(one.input_tokens) },
  { title: "Cached", kind: "number", cell: (one) => compact(one.cached_tokens) },
  { title: "Tokens out", kind: "number", cell: (one) => compact(one.output_tokens) },
  { title: "Thinking", kind: "number", cell: (one) => compact(one.reasoning_tokens) },
  { title: "Cost", kind: "number", cell: (one) => money(one.cost) },
  { title: "Tokens saved", kind: "number", cell: (one) => compact(one.saved_tokens) },
];

/** @param {UsageRow[]} days */
const totals = (days) =>
  strip(
    figure("Requests", count(sum(days, (one) => one.requests))),
    figure("Tokens", compact(sum(days, tokensOf))),
    figure("Cost", money(sum(days, (one) => one.cost))),
    figure("Cost saved", money(sum(days, (one) => one.saved_cost)), "an estimate"));

/** @param {HTMLElement} root @returns {import("../lib/types.js").OpenPage} */
export function open(root) {
  const span = h("select", { "aria-label": "Period" }, options(["30 days", "7 days", "90 days", "365 days"]));
  const by = h("select", { "aria-label": "Grouped by" }, options(["tenant", "key", "model"]));
  const [top, list, canvas] = [h("div"), h("div", { class: "stack" }), h("canvas", { role: "img" })];
  const cards = [card("Tokens a day", row(span), h("div", { class: "chart" }, canvas)), card("Usage", row(by), list)];
  root.append(top, ...cards);
  let freshUntil = 0;
  span.onchange = by.onchange = () => load().catch(() => (freshUntil = 0));

  async function load() {
    const length = parseInt(span.value);
    const dates = Array.from({ length }, (_, at) => new Date(Date.now() - (length - 1 - at) * DAY_MS).toISOString().slice(0, 10));
    const [days, groups] = await Promise.all(["day", by.value].map((one) => view("usage", { by: one, since: dates[0] })));
    if (!root.isConnected) return;
    freshUntil = Date.now() + FRESH_MS;
    patch(top, totals(days.rows));
    const tokens = new Map(days.rows.map((one) => [one.day, tokensOf(one)]));
    const values = dates.map((date) => tokens.get(date) ?? 0);
    canvas.ariaLabel = `Tokens a day, up to ${count(Math.max(...values))}`;
    drawChart(canvas, { type: "bar", hue: "accent", format: compact }, dates, [{ label: "Tokens", values }]);
    const rows = groups.rows.sort((a, b) => tokensOf(b) - tokensOf(a));
    patch(list, rows.length > 0 ? table("Usage", COLUMNS, rows.slice(0, MOST_ROWS), nameOf) : note("Nothing was used."),
      rows.length > MOST_ROWS && note(`The ${MOST_ROWS} with the most tokens, of ${count(rows.length)}.`));
  }

  async function refresh() {
    if (Date.now() < freshUntil) return;
    const error = await load().catch((/** @type {Error} */ thrown) => thrown);
    const isOff = error instanceof ApiError && error.status === 400;
    if (error && !isOff) throw error;
    for (const one of cards) one.hidden = isOff;
    if (isOff) patch(top, empty("No usage to show", error.message));
  }
  return { refresh, close: () => releaseChart(canvas) };
}
