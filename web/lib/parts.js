// The pieces that pages are made of.
import { h } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {"good" | "warn" | "bad" | "accent" | ""} Tone */

/** @param {string} text @param {Tone} [tone] */
export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);

/** @param {Child[]} children */
export const muted = (...children) => h("span", { class: "muted" }, ...children);

/** @param {Child[]} children */
export const note = (...children) => h("p", { class: "note" }, ...children);

/** @param {Child[]} children */
export const row = (...children) => h("div", { class: "row" }, ...children);

/** @param {string} text */
export const code = (text) => h("code", {}, text);

/** @param {Tone} tone @param {Child[]} children */
export const notice = (tone, ...children) => h("p", { class: `notice ${tone}` }, ...children);

/** @param {string} label @param {HTMLElement} control */
export const field = (label, control) => h("label", { class: "field" }, h("span", {}, label), control);

/** @param {string} label @param {boolean} isChosen @param {() => void} onclick */
export const segment = (label, isChosen, onclick) =>
  h("button", { type: "button", "aria-pressed": String(isChosen), onclick }, label);

/** @param {string} title @param {Child} aside Shown beside the title. @param {Child[]} children */
export const card = (title, aside, ...children) =>
  h("section", { class: "card", "aria-label": title }, h("header", {}, h("h2", {}, title), aside), ...children);

/** @param {string} title @param {Child[]} advice */
export const empty = (title, ...advice) => h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, ...advice));

export const noTraffic = () =>
  empty("No requests yet", "Point a client at Reckon's traffic port, or see made-up conversations with ",
    code("reckon serve --demo --traffic"), ".");

/** @param {string} label @param {string} value @param {Child} [detail] @param {Tone} [tone] */
export const figure = (label, value, detail, tone = "") =>
  h("dl", { class: `figure ${tone}` }, h("dt", {}, label), h("dd", {}, value), detail && h("dd", {}, detail));

/** @param {Child[]} figures */
export const strip = (...figures) => h("div", { class: "card strip" }, ...figures);

/** @param {string} label @param {number} share From 0 to 1. @param {string} text */
export const meter = (label, share, text) =>
  h("div", { class: "meter" }, h("span", {}, text), h("meter", { value: share || 0, "aria-label": label }));

/** @param {Record<string, Child>} entries Those with no value are left out. */
export const facts = (entries) =>
  h("dl", { class: "facts" }, Object.entries(entries).map(
    ([label, value]) => Boolean(value) && h("div", { "data-key": label }, h("dt", {}, label), h("dd", {}, value))));

/** @param {Child} label @param {Record<string, string>} filter */
export const decisionsLink = (label, filter) => h("a", { href: `#/decisions?${new URLSearchParams(filter)}` }, label);

/** @param {string[]} values */
export const options = (values) => values.map((value) => h("option", { value, "data-key": value }, value));

/**
 * @template Row
 * @typedef {{title: string, cell: (row: Row) => Child, kind?: "number" | "actions"}} Column
 */

/**
 * A narrow screen stacks each row, and labels its cells from `data-label`.
 * @template Row
 * @param {string} label
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => string} keyOf
 */
export function table(label, columns, rows, keyOf) {
  const head = columns.map(({ title, kind }) => h("th", { scope: "col", class: kind }, title));
  const body = rows.map((one) =>
    h("tr", { "data-key": keyOf(one) },
      columns.map(({ title, cell, kind }) => h("td", { "data-label": title, class: kind }, cell(one)))));
  return h("div", { class: "table" },
    h("table", { "aria-label": label }, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)));
}
