// Buttons that change the router. Each says what it will do and asks first.
import { act } from "./api.js";
import { openDialog } from "./dialog.js";
import { byId, h } from "./dom.js";

const TOAST_MS = 8000;
let toastTimer = 0;

/**
 * @typedef {object} Action
 * @property {string} name In the admin API.
 * @property {string} label
 * @property {string} effect
 * @property {string} done Follows the target's name, once it is done.
 * @property {boolean} [isGrave]
 * @property {() => {control: HTMLElement, fields: () => object}} [ask] For what it needs besides a target.
 * @property {(target: string, fields?: object) => Promise<unknown>} [send] If it has a route of another form.
 */

/** @param {string} text */
function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), TOAST_MS);
}

/** @param {Action} action @param {string} target @param {() => Promise<void>} refresh */
function confirm(action, target, refresh) {
  const asked = action.ask?.();
  const problem = h("p", { class: "notice bad", role: "alert", hidden: true });
  // Enter must not carry out an action that was opened by mistake.
  const cancel = h("button", { type: "button", autofocus: !asked, onclick: () => dialog.close() }, "Cancel");
  const submit = h("button", { class: action.isGrave ? "danger" : "primary" }, action.label);
  const form = h("form", { class: "stack" }, h("p", { class: "target" }, target), h("p", {}, action.effect),
    asked?.control, problem, h("footer", {}, cancel, submit));
  const dialog = openDialog("question", `${action.label}?`, form);
  form.onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      await (action.send ? action.send(target, asked?.fields()) : act(action.name, target, asked?.fields()));
    } catch (error) {
      const { message } = /** @type {Error} */ (error);
      if (!dialog.open) toast(message);
      Object.assign(problem, { textContent: message, hidden: false });
      submit.disabled = false;
      return cancel.focus();
    }
    dialog.close();
    toast(`${target} ${action.done}.`);
    refresh().catch(() => {}); // The next regular refresh reports a failure.
  };
}

/** @param {Action} action @param {string} target @param {() => Promise<void>} refresh */
export const actionButton = (action, target, refresh) =>
  h("button", {
    type: "button",
    class: "small",
    "aria-label": `${action.label} ${target}`,
    onclick: () => confirm(action, target, refresh),
  }, action.label);
