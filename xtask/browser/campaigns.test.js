/** @import { TestContext } from "node:test" */
import assert from "node:assert/strict";
import { test } from "node:test";
import {
  answer,
  card,
  downloaded,
  enter,
  eventually,
  figure,
  MARKUP,
  open,
  press,
  sees,
  showsMarkupAsText,
  startTally,
} from "./harness.js";

const PACK = { id: "gift", stock: 1, valid_days: 30, coupons: [{ off: "5", min_spend: "30" }] };
const SALE = {
  currency: "EUR",
  starts: "2020-01-01T00:00:00+08:00",
  ends: "2099-01-01T00:00:00Z",
  packs: { new: PACK, old: PACK },
};

/** The page of a campaign with one pack for each segment. @param {TestContext} t */
async function openSale(t, settings = {}) {
  const { url, call } = await startTally(t);
  await call("PUT", "campaigns/sale", { ...SALE, ...settings });
  const order = (/** @type {string} */ user) =>
    call("POST", "campaigns/sale/orders", {
      user,
      order: `of ${user}`,
      amount: "40",
      segment: "new",
    });
  return { call, order, page: await open(t, `${url}/#/campaigns/sale`) };
}

test("a campaign is created by form, and its first order shows up unasked", async (t) => {
  const { url, call } = await startTally(t);
  const page = await open(t, url);
  await press(page, "Create a campaign");
  await enter(page, {
    Name: "spring",
    Currency: "euro",
    Starts: "2020-03-01T09:00",
    Ends: "2099-03-01T09:00",
    "Minimum order": "20",
    Channels: "app, web",
  });
  const pack = card(page, "Pack for new customers");
  await press(pack, "Add a coupon");
  await enter(pack.getByRole("group", { name: "coupon 2" }), {
    "Or percent off": "10",
    "Percent's cap": "15",
  });
  await enter(card(page, "Pack for returning customers"), { Stock: "" });
  await press(page, "Create");
  await sees(page.getByRole("alert"), /^Currency: .* like "CNY" or "EUR"$/);
  await page.screenshot({ path: "screenshots/objection.png" });
  await page.keyboard.press("ControlOrMeta+a");
  await page.keyboard.type("eur\n");

  await sees(page, "No packs granted yet");
  const { starts, utc_offset, channels, packs } = await call("GET", "campaigns/spring");
  assert.deepEqual(
    [starts, utc_offset, channels, packs.old.stock],
    ["2020-03-01T03:30:00Z", "+05:30", ["app", "web"], "unlimited"],
  );
  await sees(page, "10% off, up to 15.00");
  const [, example = ""] = (await page.locator("pre").innerText()).split("'");
  await call("POST", "campaigns/spring/orders", JSON.parse(example));
  await sees(page, "999 of 1,000 left");
});

test("saving the form untouched changes no setting", async (t) => {
  const { call, page } = await openSale(t, {
    paused: true,
    hold_minutes: 7,
    min_amount: "12.50",
    channels: ["app, beta", MARKUP],
    one_pack_per: ["device"],
    pay_methods: [{ id: 5, sources: [3, 4] }, { id: "card " }],
    banners: { gone: "https://shop.example/gone.png" },
    starts: "2020-01-01T00:00:07-03:30",
    webhook: { url: "https://shop.example/hook", secret: `whsec_${"A".repeat(32)}` },
  });
  const before = await call("GET", "campaigns/sale");
  await press(page, "Settings");
  await press(page, "Save");
  await sees(page, "Saved sale.");
  assert.deepEqual(await call("GET", "campaigns/sale"), before);
});

test("restocking and resuming serve those who wait", async (t) => {
  const { order, page } = await openSale(t);
  await order("ann");
  await order("bo");
  await sees(card(page, "Outcomes"), "Sold out");
  await press(card(page, "New customers"), "Restock");
  await answer(page, { "Packs to add": "2" }, "Add packs");
  await sees(page, "1 waiting user got a pack");
  await sees(card(page, "New customers"), "1 of 3 left");

  await press(page, "Pause");
  await sees(page, "Resume");
  assert.equal((await order("cy")).outcome, "paused");
  await press(page, "Resume");
  await eventually(() => figure(page, "Packs granted"), "3");
  const csv = await downloaded(page, card(page, "Grants over time"), "Grants CSV");
  assert.deepEqual(csv.match(/^\w+/gm), ["user", "ann", "bo", "cy"]);
});

test("a user whose id is markup is looked up, flagged and cleared", async (t) => {
  const { call, order, page } = await openSale(t);
  const support = card(page, "Look up a user");
  await press(page, "Look up a user");
  await page.keyboard.type(`${MARKUP}\n`);
  await sees(support, "no order or claim from this user");
  await press(support, "Flag as suspected");
  await sees(support, "Suspected since");
  assert.equal((await order(MARKUP)).outcome, "flagged");
  await press(support, "Look up");
  await sees(support, "waits until they are cleared");
  await press(support, "Clear flag");
  await sees(support, "The user got the pack.");
  await sees(support, "Available");
  await showsMarkupAsText(page, support);
  await page.screenshot({ path: "screenshots/user.png" });

  await call("POST", "campaigns/sale/shares", { user: "ann", banner: "received", channel: MARKUP });
  await showsMarkupAsText(page, card(page, "Shares"));
});

test("a form that stood open undoes no one's pause, though orders do not outdate it", async (t) => {
  const { call, order, page } = await openSale(t);
  await press(page, "Settings");
  await enter(page, { "Minimum order": "10" });
  await call("PUT", "campaigns/sale", { ...SALE, paused: true });
  await press(page, "Save");
  await sees(page.getByRole("alert"), /^Not saved, as paused changed/);
  assert.equal((await call("GET", "campaigns/sale")).paused, true);

  await call("PUT", "campaigns/sale", SALE);
  await order("ann");
  await press(page, "Save");
  await sees(page, "Saved sale.");
  assert.equal((await call("GET", "campaigns/sale")).min_amount, "10.00");
});
