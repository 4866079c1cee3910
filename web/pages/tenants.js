// Each tenant's use, limits and guard findings.
import { actionButton } from "../lib/actions.js";
import { change, view } from "../lib/api.js";
import { limitFields, limitsOf } from "../lib/budget.js";
import { h, patch } from "../lib/dom.js";
import { compact, count, decimal, plural, sum } from "../lib/format.js";
import { badge, card, code, decisionsLink, field, figure, muted, note, row, strip, table } from "../lib/parts.js";
import { piiBadges } from "../lib/reasons.js";

export const title = "Tenants";
export const summary = "Use, limits and guard findings since Reckon started.";

/** @typedef {import("../lib/types.js").Tenant} Tenant */

// There can be thousands.
const MOST_ROWS = 100;

const FORGET = {
  name: "forget", label: "Forget", done: "has a new salt", isGrave: true,
  effect: "It gets a new cache salt, so nothing cached for it or its group can be hit again, and Reckon drops what " +
    "it remembers of it. The blocks stay in replicas' memory until they are evicted or reset. This cannot be undone.",
};

/** @type {import("../lib/actions.js").Action} */
const REMOVE = {
  name: "remove-tenant", label: "Remove", done: "is removed", isGrave: true,
  effect: "Its keys are revoked, and its cache can no longer be hit. Its usage stays. This cannot be undone.",
  send: (name) => change("DELETE", ["tenants", name]),
};

/** @type {import("../lib/actions.js").Action} */
const SET = {
  name: "set-tenant", label: "Add or replace", done: "is saved",
  effect: "A tenant of this name loses all of its present settings. Once there is a tenant, every request needs a key.",
  ask() {
    const name = h("input", { name: "name", required: true, autofocus: true });
    const { controls, limits } = limitFields();
    return { control: h("div", { class: "stack" }, field("Name", name), controls),
      fields: () => ({ name: name.value, limits: limits() }) };
  },
  send: (_, fields) => change("POST", ["tenants"], fields),
};

/** @param {Tenant} tenant */
function findings({ use }) {
  const badges = [...(use.injections > 0 ? [badge(plural(use.injections, "injection"), "warn")] : []),
    ...piiBadges(use.pii)];
  return badges.length > 0 ? row(badges) : muted("none");
}

/** @param {() => Promise<void>} refresh @returns {import("../lib/parts.js").Column<Tenant>[]} */
const columns = (refresh) => [
  { title: "Tenant", cell: ({ name, weight }) => [
    decisionsLink(name, { tenant: name }), weight !== undefined && note(`Weight ${decimal(weight)}`)] },
  { title: "Requests", kind: "number", cell: ({ use }) => count(use.requests) },
  { title: "Over limit", kind: "number", cell: ({ use }) => (use.limited ? badge(count(use.limited), "warn") : "0") },
  { title: "Tokens in", kind: "number", cell: ({ use }) => compact(use.input_tokens) },
  { title: "Tokens out", kind: "number", cell: ({ use }) => compact(use.output_tokens) },
  { title: "Limits", cell: limitsOf },
  { title: "Guard findings", cell: findings },
  // The anonymous tenant has no salt to change.
  { title: "Actions", kind: "actions", cell: ({ name, limits, source }) => row(
    limits && actionButton(FORGET, name, refresh), source === "database" && actionButton(REMOVE, name, refresh)) },
];

/** @param {Tenant[]} tenants */
const totals = (tenants) =>
  strip(
    figure("Requests", count(sum(tenants, ({ use }) => use.requests))),
    figure("Over a limit", count(sum(tenants, ({ use }) => use.limited))),
    figure("PII found", count(sum(tenants, ({ use }) => sum(Object.values(use.pii), Number)))),
    figure("Injections found", count(sum(tenants, ({ use }) => use.injections))));

/** @param {HTMLElement} root @returns {import("../lib/types.js").OpenPage} */
export function open(root) {
  /** @type {Tenant[]} */
  let tenants = [];
  const [top, list] = [h("div"), h("div", { class: "stack" })];
  const search = h("input", { type: "search", placeholder: "Find a tenant", "aria-label": "Find a tenant" });
  search.oninput = draw;
  root.append(top, card("Tenants", search, list, row(actionButton(SET, "A tenant", refresh))));

  function draw() {
    const found = tenants.filter(({ name }) => name.toLowerCase().includes(search.value.trim().toLowerCase()));
    patch(top, totals(tenants));
    patch(list, table("Tenants", columns(refresh), found.slice(0, MOST_ROWS), ({ name }) => name),
      found.length === 0 && note("No tenant has that in its name."),
      found.length > MOST_ROWS && note(`The first ${MOST_ROWS} of ${count(found.length)}. Search for the others.`),
      tenants.some((tenant) => !tenant.limits) && note("All clients share one cache and have no limits. List ",
        code("tenants"), " in the configuration to keep them apart."));
  }

  async function refresh() {
    ({ tenants } = await view("tenants"));
    draw();
  }
  return { refresh };
}
