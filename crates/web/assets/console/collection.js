// What campaigns, boards and sites have alike: a list, and a page of settings.

/** @import { Child, Kind } from "./types.js" */
import { exists, get, getAll, path, send } from "./api.js";
import { h } from "./ui/dom.js";
import { text } from "./ui/fields.js";
import { ask, form } from "./ui/form.js";
import { button, card, empty, heading, link, toast } from "./ui/layout.js";
import { live } from "./ui/live.js";

const SINGULAR = { campaigns: "campaign", boards: "board", sites: "site" };

/**
 * @template {{ name: string }} T
 * @param {Kind} kind @param {AbortSignal} signal
 * @param {{ title: string, purpose: string, summary: (item: T) => Child }} look
 */
export async function listPage(kind, signal, { title, purpose, summary }) {
  const create = (/** @type {string} */ label) => link(label, `#/${kind}//edit`, "primary");
  /** @param {T} item */
  const tile = (item) =>
    h(
      "a",
      { class: "card tile", href: `#/${kind}/${item.name}`, "data-key": item.name },
      h("h2", {}, item.name),
      summary(item),
    );
  const list = await live(
    signal,
    () => getAll(kind, kind),
    (items) =>
      items.length
        ? h("div", { class: "tiles" }, items.map(tile))
        : card(
            null,
            empty(
              `No ${kind} yet`,
              [
                purpose,
                " To look around with made-up data, run ",
                h("code", {}, "tally demo"),
                ".",
              ],
              create(`Create a ${SINGULAR[kind]}`),
            ),
          ),
  );
  return [heading(title, null, create(`New ${SINGULAR[kind]}`)), list.node];
}

/** @param {Kind} kind @param {string} name */
function askToDelete(kind, name) {
  const typed = text(`Type "${name}" to confirm`, "", { required: true });
  const warning = h(
    "p",
    {},
    `This removes the ${SINGULAR[kind]} with all its data, and cannot be undone.`,
  );
  ask(`Delete ${name}?`, [warning, typed.node], "Delete", async () => {
    if (typed.value() !== name) throw new Error(`That is not the ${SINGULAR[kind]}'s name.`);
    await send("DELETE", path`${kind}/${name}?confirm=${name}`);
    toast(`Deleted ${name}.`);
    location.hash = `#/${kind}`;
  });
}

/**
 * Saving a form that has stood open would undo what was changed meanwhile, such as a pause.
 * @param {string} route @param {object} was @param {string[]} keys
 */
async function refuseIfChanged(route, was, keys) {
  const now = await get(route);
  const changed = keys.filter(
    (key) => JSON.stringify(now[key]) !== JSON.stringify(Reflect.get(was, key)),
  );
  if (changed.length)
    throw new Error(
      `Not saved, as ${changed.join(" and ")} changed since this form was opened. Reload it.`,
    );
}

/**
 * The form that edits `name`, or creates one if that is empty. Its cards were filled from `was`.
 * @param {Kind} kind @param {string} name @param {object} was @param {Child} cards @param {() => object} settings
 */
export function settingsPage(kind, name, was, cards, settings) {
  const newName = text("Name", "", {
    required: true,
    pattern: "[A-Za-z0-9._\\-]{1,64}",
    hint: "Up to 64 letters, digits, dots, dashes or underscores. Programs call it by this name.",
  });
  async function save() {
    const target = name || newName.value();
    const route = path`${kind}/${target}`;
    // PUT would replace the other one's settings without a word.
    if (!name && (await exists(route)))
      throw new Error(`There is already a ${SINGULAR[kind]} named ${target}.`);
    const wanted = settings();
    if (name) await refuseIfChanged(route, was, Object.keys(wanted));
    await send("PUT", route, wanted);
    toast(`Saved ${target}.`);
    location.hash = `#/${kind}/${target}`;
  }
  const title = name ? `Settings of ${name}` : `New ${SINGULAR[kind]}`;
  return h(
    "div",
    { class: "stack narrow" },
    heading(
      title,
      null,
      name &&
        button(`Delete ${SINGULAR[kind]}`, () => askToDelete(kind, name), { class: "danger" }),
    ),
    form(
      [!name && card(null, newName.node), cards],
      name ? "Save" : "Create",
      save,
      link("Cancel", `#/${kind}/${name}`),
    ),
  );
}
