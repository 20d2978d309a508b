// Asks for the server's token.

import { get, Problem, token } from "./api.js";
import { h } from "./ui/dom.js";
import { text } from "./ui/fields.js";
import { form } from "./ui/form.js";

/** @param {() => unknown} proceed */
export function signIn(proceed) {
  token.forget();
  const secret = text("Token", "", {
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "current-password",
    pattern: "[ -~]+",
    hint: "The one given to the server as --token or TALLY_TOKEN. This tab keeps it until it is closed.",
  });
  async function submit() {
    token.set(secret.value());
    try {
      await get("boards", { limit: 1 });
    } catch (error) {
      token.forget();
      throw error instanceof Problem && error.status === 401
        ? new Error("That is not this server's token.")
        : error;
    }
    await proceed();
  }
  return h(
    "section",
    { class: "card sign-in" },
    h("h1", {}, "Sign in"),
    form([secret.node], "Sign in", submit),
  );
}
