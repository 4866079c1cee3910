// The form that stands in for a page while the admin API wants a token.
import { setToken } from "./api.js";
import { h } from "./dom.js";
import { code, field } from "./parts.js";

/** @param {boolean} wasRefused @param {() => void} retry */
export function signInForm(wasRefused, retry) {
  const token = h("input", {
    id: "token",
    type: "password",
    autocomplete: "off",
    required: true,
    pattern: "[ -~]+",
    title: "A token has only ASCII characters",
  });
  const form = h("form", { class: "card stack sign-in" },
    h("h2", {}, "Sign in"),
    h("p", { class: "muted" }, "Enter one of this router's ", code("admin.tokens"), ". Only this tab keeps it."),
    wasRefused && h("p", { class: "notice bad", role: "alert" }, "That token was not accepted."),
    field("Token", token),
    h("button", { class: "primary" }, "Sign in"));
  form.onsubmit = (event) => {
    event.preventDefault();
    setToken(token.value.trim());
    retry();
  };
  return form;
}
