// For support: why one user has or has not got a pack, and their flag.

/** @import { Campaign, Coupon, Explanation } from "../types.js" */
import { get, getAll, path, send } from "../api.js";
import { fill, h } from "../ui/dom.js";
import { text } from "../ui/fields.js";
import { facts } from "../ui/figures.js";
import { form } from "../ui/form.js";
import { moment, money, words } from "../ui/format.js";
import { badge, button, card } from "../ui/layout.js";
import { offer } from "./describe.js";

export const USER_FIELD = "user-id";

/** @param {Explanation} explanation @param {Coupon[]} coupons @param {string} offset */
function evidence({ order, flag, grant }, coupons, offset) {
  return facts({
    Order:
      order &&
      `${order.order}, ${money(order.amount, order.currency)}, paid ${moment(order.paid_at, offset)}`,
    Channel: order?.channel,
    "Pay method": order?.pay_method,
    Flag:
      flag &&
      `${words(flag.risk)} since ${moment(flag.since, offset)}${flag.kind ? `, for a shared ${flag.kind}` : ""}`,
    Pack: grant && `${grant.pack}, granted ${moment(grant.granted_at, offset)}`,
    "Granted by hand": grant?.reason,
    Coupons:
      coupons.length > 0 &&
      coupons.map((coupon) =>
        h(
          "div",
          {},
          `${offer(coupon, coupon.currency)} `,
          badge(words(coupon.state), coupon.state === "available" ? "good" : "plain"),
        ),
      ),
  });
}

/** @param {Campaign} campaign @param {() => Promise<void>} refresh */
export function lookUpCard({ name, utc_offset }, refresh) {
  const typed = text("User id", "", { id: USER_FIELD, required: true });
  const answer = h("div", { class: "stack", "aria-live": "polite" });

  /** @param {string} user */
  async function explain(user) {
    /** @type {[Explanation, Coupon[]]} */
    const [explanation, coupons] = await Promise.all([
      get(path`campaigns/${name}/users/${user}/why`),
      getAll(path`users/${user}/coupons`, "coupons"),
    ]);
    const { outcome, why, flag } = explanation;
    /** @param {string} label @param {string} method @param {object} [body] */
    const flagButton = (label, method, body) =>
      button(
        label,
        async () => {
          await send(method, path`flags/${user}`, body);
          await Promise.all([explain(user), refresh()]);
        },
        { "data-key": "flag" },
      );
    fill(
      answer,
      h(
        "div",
        { class: "row" },
        h("h3", {}, user),
        outcome && badge(words(outcome), outcome === "granted" ? "good" : "warn"),
      ),
      h("p", {}, why),
      evidence(
        explanation,
        coupons.filter(({ campaign }) => campaign === name),
        utc_offset,
      ),
      h(
        "div",
        { class: "row" },
        flag
          ? flagButton("Clear flag", "DELETE")
          : flagButton("Flag as suspected", "PUT", { risk: "suspected" }),
        flag?.risk !== "confirmed" && flagButton("Flag as confirmed", "PUT", { risk: "confirmed" }),
      ),
      h(
        "small",
        {},
        "A flag holds back packs in every campaign. A confirmed one also stops the user's coupons.",
      ),
    );
  }

  const search = form(typed.node, "Look up", async () => {
    await explain(typed.value());
    answer.scrollIntoView({ block: "nearest" });
  });
  search.className = "inline";
  return card("Look up a user", [search, answer]);
}
