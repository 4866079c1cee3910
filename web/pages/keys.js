// The keys in the database: making, rotating, expiring and revoking them.
import { actionButton } from "../lib/actions.js";
import { change, view } from "../lib/api.js";
import { limitFields, limitsOf } from "../lib/budget.js";
import { openDialog } from "../lib/dialog.js";
import { h, patch } from "../lib/dom.js";
import { badge, card, code, empty, field, muted, note, options, row, table } from "../lib/parts.js";

export const title = "Keys";
export const summary = "API keys that were made while Reckon runs. Those in the configuration file are not listed.";

/** @typedef {import("../lib/types.js").Key} Key */
/** @typedef {import("../lib/actions.js").Action} Action */

const MOST_ROWS = 100;

/** @param {{key: string}} reply */
const showOnce = ({ key }) =>
  openDialog("question", "The new key", h("p", { class: "target" }, code(key)),
    h("p", {}, "Copy it now. Reckon keeps only its hash, and cannot show it again."));

/** @type {Action} */
const CREATE = {
  name: "create-key", label: "New key", done: "has a new key",
  effect: "The key is held to its tenant's limits, and to any that you set here.",
  ask() {
    const name = h("input", { name: "name", required: true, autofocus: true });
    const expires = h("input", { type: "date", name: "expires" });
    const models = h("input", { name: "models", placeholder: "all of the tenant's" });
    const { controls, limits } = limitFields();
    return {
      control: h("div", { class: "stack" }, field("Name", name), field("Expires at the start of (UTC)", expires),
        field("Models, with commas", models), controls),
      fields: () => ({ name: name.value, expires: expires.value || undefined, limits: limits(),
        models: models.value.split(",").filter((one) => one.trim()) }),
    };
  },
  send: (tenant, fields) => change("POST", ["keys"], { tenant, ...fields }).then(showOnce),
};

/** @type {Action[]} */
const ACTIONS = [
  {
    name: "rotate-key", label: "Rotate", done: "has a new secret",
    effect: "The key gets a new secret, and keeps its limits and its usage.",
    ask() {
      const hours = h("input", { type: "number", min: 0, max: 720, required: true, autofocus: true, value: 0 });
      return { control: field("Hours for which the old one still works", hours),
        fields: () => ({ grace: 3600 * hours.valueAsNumber }) };
    },
    send: (id, fields) => change("POST", ["keys", id, "rotate"], fields).then(showOnce),
  },
  { name: "expire-key", label: "Expire", done: "has expired",
    effect: "Requests with this key are refused from now on. It stays in the list.",
    send: (id) => change("POST", ["keys", id, "expire"]) },
  { name: "revoke-key", label: "Revoke", done: "is revoked", isGrave: true,
    effect: "Requests with this key are refused from now on. This cannot be undone.",
    send: (id) => change("DELETE", ["keys", id]) },
];

/** @param {() => Promise<void>} refresh @returns {import("../lib/parts.js").Column<Key>[]} */
const columns = (refresh) => [
  { title: "Key", cell: ({ name, id }) => [name, note(id)] },
  { title: "State", cell: ({ state, expires }) => [
    badge(state, state === "active" ? "good" : "warn"), expires && note(`Until ${expires}`)] },
  { title: "Models", cell: ({ models }) => models?.join(", ") ?? muted("its tenant's") },
  { title: "Limits", cell: limitsOf },
  { title: "Actions", kind: "actions", cell: ({ id }) => row(ACTIONS.map((one) => actionButton(one, id, refresh))) },
];

/** @param {HTMLElement} root @returns {import("../lib/types.js").OpenPage} */
export function open(root) {
  const tenant = h("select", { "aria-label": "Tenant" });
  const list = h("div", { class: "stack" });
  tenant.onchange = () => refresh().catch(() => {}); // The next regular refresh reports a failure.
  root.append(card("Keys", tenant, list));

  async function refresh() {
    const names = (await view("tenants")).tenants.filter(({ limits }) => limits).map(({ name }) => name);
    patch(tenant, options(names));
    tenant.hidden = names.length === 0;
    if (tenant.hidden) return patch(list, empty("No tenants yet", "A key belongs to a tenant, so add one first."));
    const chosen = tenant.value;
    const { keys } = await view("keys", { tenant: chosen });
    patch(list, row(actionButton(CREATE, chosen, refresh)),
      keys.length > 0 ? table("Keys", columns(refresh), keys.slice(0, MOST_ROWS), ({ id }) => id) : note("It has none."),
      keys.length > MOST_ROWS && note(`The first ${MOST_ROWS}. `, code("reckon admin keys"), " lists the others."));
  }
  return { refresh };
}
