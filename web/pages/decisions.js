// The latest decisions, with filters that the address keeps.
import { view } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { UNKNOWN, clock, count, host, milliseconds, plural, words } from "../lib/format.js";
import { empty, field, muted, noTraffic, options, row, table } from "../lib/parts.js";
import { effectBadge, modeBadge, modeOf } from "../lib/reasons.js";
import { showDecision, statusBadge } from "./decisions-detail.js";

export const title = "Decisions";
export const summary = "The latest requests and why each went as it did. Reckon keeps none of their text.";

/** @typedef {import("../lib/types.js").Decision} Decision */

const ROWS_AT_A_TIME = 50;

/** @type {{name: string, label: string, of: (record: Decision["record"]) => string | undefined}[]} */
const FILTERS = [
  { name: "tenant", label: "Tenant", of: (record) => record.tenant },
  { name: "reasoning", label: "Reasoning", of: modeOf },
  { name: "guards", label: "Guards", of: (record) => record.guards?.effect ?? "none" },
  { name: "replica", label: "Replica", of: (record) => record.replica },
  { name: "outcome", label: "Outcome", of: (record) => record.outcome },
];

/** @type {import("../lib/parts.js").Column<Decision>[]} */
const COLUMNS = [
  { title: "Time", cell: ({ record }) => clock(record.time) },
  { title: "Tenant", cell: ({ record }) => record.tenant },
  { title: "Subject", cell: ({ record }) => record.category ?? UNKNOWN },
  { title: "Reasoning", cell: ({ record }) =>
    modeOf(record) ? row(modeBadge(record), muted(words(record.why ?? ""))) : UNKNOWN },
  { title: "Guards", cell: ({ record }) => effectBadge(record) || UNKNOWN },
  { title: "Replica", cell: ({ record }) =>
    record.replica ? row(host(record.replica), muted(record.picked_by)) : UNKNOWN },
  { title: "Status", cell: ({ record }) => statusBadge(record) },
  { title: "Took", kind: "number", cell: ({ record }) => milliseconds(record.duration_ms) },
  { title: "Reasons", kind: "actions", cell: (decision) => h("button", {
    type: "button",
    class: "small",
    "aria-label": `Why ${decision.record.request_id}`,
    onclick: () => showDecision(decision),
  }, "Why") },
];

/**
 * The values alone, since every record has the same keys.
 * @param {unknown} value @returns {string}
 */
const textOf = (value) => (typeof value === "object" ? Object.values(value ?? {}).map(textOf).join(" ") : `${value}`);

/** @param {Decision} decision @param {URLSearchParams} wanted */
function matches({ record }, wanted) {
  if (FILTERS.some(({ name, of }) => wanted.has(name) && of(record) !== wanted.get(name))) return false;
  if (!wanted.has("q")) return true;
  const { pii, injection } = record.guards ?? {};
  const text = words(textOf([record, Object.keys(pii ?? {}), injection ? "injection" : ""])).toLowerCase();
  return words(wanted.get("q") ?? "").toLowerCase().split(/\s+/).every((word) => text.includes(word));
}

/** @param {HTMLElement} root @param {URLSearchParams} wanted @returns {import("../lib/types.js").OpenPage} */
export function open(root, wanted) {
  /** @type {Decision[]} */
  let decisions = [];
  let mostRows = ROWS_AT_A_TIME;
  let isHeld = false;
  const search = h("input", { type: "search", name: "q", placeholder: "Request id, rule, model" });
  const selects = FILTERS.map(({ name }) => h("select", { name }));
  const paused = h("input", { type: "checkbox", name: "paused" });
  const [tally, list] = [h("span", { class: "muted tally" }), h("div", { class: "stack" })];
  search.value = wanted.get("q") ?? "";
  search.oninput = filter;
  for (const select of selects) select.onchange = filter;
  root.append(
    h("div", { class: "card filters", role: "search" },
      field("Search", search), FILTERS.map(({ label }, at) => field(label, selects[at]))),
    h("div", { class: "card" }, h("header", {}, tally, h("label", { class: "row" }, paused, "Pause")), list));

  function filter() {
    wanted = new URLSearchParams([search, ...selects].filter((one) => one.value).map((one) => [one.name, one.value]));
    history.replaceState(null, "", `#/decisions?${wanted}`);
    mostRows = ROWS_AT_A_TIME;
    draw();
  }

  function clear() {
    for (const control of [search, ...selects]) control.value = "";
    filter();
    search.focus();
  }

  function showMore() {
    mostRows += ROWS_AT_A_TIME;
    draw();
  }

  function draw() {
    FILTERS.forEach(({ name, of }, at) => {
      const seen = new Set([wanted.get(name), ...decisions.map(({ record }) => of(record))]);
      patch(selects[at], h("option", { value: "" }, "All"), options([...seen].flatMap((one) => one || []).sort()));
      if (selects[at].value !== (wanted.get(name) ?? "")) selects[at].value = wanted.get(name) ?? "";
    });
    const found = decisions.filter((decision) => matches(decision, wanted));
    patch(tally, found.length < decisions.length && `${count(found.length)} of `, plural(decisions.length, "decision"),
      isHeld && ", held while a row has the focus");
    if (decisions.length === 0) return patch(list, noTraffic());
    patch(list,
      found.length > 0
        ? table("Decisions", COLUMNS, found.slice(0, mostRows), ({ record }) => `${record.time} ${record.request_id}`)
        : empty("No decision matches", h("button", { type: "button", onclick: clear }, "Clear the filters")),
      found.length > mostRows && h("button", { type: "button", onclick: showMore }, "Show more"));
  }

  return {
    async refresh() {
      const fresh = await view("decisions");
      // New rows would push out the one that has the keyboard's focus, or will get it back from the drawer.
      isHeld = Boolean(list.querySelector("tr :focus-visible") ?? document.querySelector("dialog[open]"));
      if (!paused.checked && !isHeld)
        decisions = fresh.decisions.sort((a, b) => b.record.time.localeCompare(a.record.time));
      draw();
    },
  };
}
