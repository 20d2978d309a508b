// Forms and dialogs, which show the server's objections beside what was typed.

/** @import { Child } from "../types.js" */
import { fill, h, messageOf } from "./dom.js";
import { button } from "./layout.js";

/** It means nothing to someone who filled in a form. */
const PLACE_IN_JSON = / at line \d+ column \d+$/;

/** @param {Child} body @param {string} verb @param {() => Promise<unknown>} submit @param {Child} [cancel] */
export function form(body, verb, submit, cancel) {
  const objection = h("p", { class: "notice", role: "alert" });
  const confirm = h(
    "button",
    { type: "submit", class: verb === "Delete" ? "primary danger" : "primary" },
    verb,
  );
  const node = h(
    "form",
    { class: "stack" },
    body,
    objection,
    h("div", { class: "row" }, confirm, cancel),
  );

  /** The server's messages start with the field's name. @param {string} message */
  function object(message) {
    const [, name = "", reason] = message.match(/^(\S+): (.*)/s) ?? [];
    const culprit = node.elements.namedItem(name);
    if (culprit instanceof HTMLInputElement) {
      fill(objection, `${culprit.labels?.[0]?.textContent}: ${reason}`);
      culprit.ariaInvalid = "true";
      culprit.focus();
      culprit.parentElement?.append(objection);
    } else {
      fill(objection, message);
      confirm.parentElement?.before(objection);
    }
    objection.scrollIntoView({ block: "nearest" });
  }

  node.addEventListener("submit", async (event) => {
    event.preventDefault();
    // Disabling the button would drop the focus.
    if (confirm.ariaDisabled) return;
    confirm.ariaDisabled = "true";
    fill(objection);
    for (const control of node.elements) control.ariaInvalid = null;
    await submit().catch((error) => object(messageOf(error).replace(PLACE_IN_JSON, "")));
    confirm.ariaDisabled = null;
  });
  return node;
}

/**
 * A dialog with a form, which closes once `submit` succeeds, and then calls `after`.
 * @param {string} title @param {Child} body @param {string} verb @param {() => Promise<unknown>} submit @param {() => unknown} [after]
 */
export function ask(title, body, verb, submit, after) {
  const dialog = h("dialog", { class: "card", "aria-label": title }, h("h2", {}, title));
  async function finish() {
    await submit();
    dialog.close();
    await after?.();
  }
  dialog.append(
    form(
      body,
      verb,
      finish,
      button("Cancel", () => dialog.close()),
    ),
  );
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}
