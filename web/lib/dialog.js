// A modal dialog. The browser keeps the focus inside it, closes it on Escape, and then gives the focus back.
import { h } from "./dom.js";

/** @param {"question" | "drawer"} kind @param {string} title @param {import("./dom.js").Child[]} children */
export function openDialog(kind, title, ...children) {
  const close = h("button", { type: "button", class: "close", "aria-label": "Close" }, "×");
  const dialog = h("dialog", { class: kind, "aria-label": title },
    h("div", { class: "stack" }, h("header", {}, h("h2", {}, title), close), ...children));
  close.onclick = () => dialog.close();
  // The content fills the dialog, so only a press on the backdrop has it as the target.
  dialog.onmousedown = (event) => {
    if (event.target === dialog) dialog.close();
  };
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
