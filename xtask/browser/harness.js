// Throwaway servers, and pages in a Chromium that can reach nothing else.

/** @import { TestContext } from "node:test" */
/** @import { BrowserContextOptions, Locator, Page } from "playwright-core" */
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { readFile } from "node:fs/promises";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

const PATIENCE_MS = 30_000;

/** It changes the page if it is ever parsed, and breaks an address if it is not escaped. */
export const MARKUP = `<img src=x onerror=alert(1)><b id="injected">'/?#%&amp;</b>`;
export const PHONE = { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true };

const browser = await chromium.launch({
  executablePath:
    process.env.CHROMIUM ??
    execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  args: [
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ],
});
after(() => browser.close());

/**
 * Runs `tally` until the test ends.
 * @param {TestContext} t @param {{ command?: string[], token?: string }} options
 */
export async function startTally(t, { command = ["serve", "--durability", "none"], token } = {}) {
  assert.ok(process.env.TALLY, "run these tests with `cargo xtask browser`");
  const ports = ["--http", "127.0.0.1:0", "--resp", "127.0.0.1:0"];
  const child = spawn(process.env.TALLY, [...command, ...ports], {
    env: { TALLY_TOKEN: token },
    stdio: ["ignore", "pipe", "ignore"],
  });
  const kill = () => child.kill("SIGKILL");
  t.after(kill);
  let url = "";
  for await (const line of createInterface(child.stdout)) {
    url ||= line.match(/HTTP +(\S+)/)?.[1] ?? "";
    if (line.startsWith("  Data")) break;
  }
  assert.ok(url, "tally did not start");

  /** Calls a route under `/v1`, which must succeed. @param {string} method @param {string} route @param {object} [body] @returns {Promise<any>} */
  async function call(method, route, body) {
    const headers = { authorization: `Bearer ${token}` };
    const reply = await fetch(`${url}/v1/${route}`, {
      method,
      headers: token ? headers : {},
      body: JSON.stringify(body),
    });
    const text = await reply.text();
    assert.ok(reply.ok, `${method} ${route}: ${text}`);
    return JSON.parse(text);
  }
  return { url, call, kill };
}

/**
 * A page in a new profile. The test fails if it throws, breaks its policy or asks another host.
 * @param {TestContext} t @param {string} url @param {BrowserContextOptions} options
 */
export async function open(t, url, options = {}) {
  const context = await browser.newContext({
    viewport: { width: 1240, height: 860 },
    timezoneId: "Asia/Kolkata",
    ...options,
  });
  context.setDefaultTimeout(PATIENCE_MS);
  const page = await context.newPage();
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on(
    "console",
    (message) =>
      /Content.Security.Policy|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  page.on(
    "request",
    (request) => /^https?:\/\/(?!127\.0\.0\.1:)/.test(request.url()) && faults.push(request.url()),
  );
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(url);
  return page;
}

/** Waits until `read` gives `expected`. @param {() => Promise<unknown>} read @param {unknown} expected */
export async function eventually(read, expected) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return assert.deepEqual(await read(), expected);
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(50);
    }
  }
}

/** @param {Page | Locator} within @param {string | RegExp} text */
export function sees(within, text) {
  return within.getByText(text).first().waitFor();
}

/** Clicks a button or a link. @param {Page | Locator} within @param {string} name */
export function press(within, name) {
  const exactly = { name, exact: true };
  return within.getByRole("button", exactly).or(within.getByRole("link", exactly)).click();
}

/** Types into fields by their labels. @param {Page | Locator} within @param {Record<string, string>} values */
export async function enter(within, values) {
  for (const [label, value] of Object.entries(values))
    await within.getByLabel(label, { exact: true }).fill(value);
}

/** Fills in the open dialog, and waits until it has closed. @param {Page} page @param {Record<string, string>} values @param {string} verb */
export async function answer(page, values, verb) {
  const dialog = await page.getByRole("dialog").elementHandle();
  await enter(page.getByRole("dialog"), values);
  await press(page.getByRole("dialog"), verb);
  await dialog?.waitForElementState("hidden");
}

/** @param {Page} page @param {string} name */
export function card(page, name) {
  return page.getByRole("region", { name, exact: true });
}

/** The headline figure with this label. @param {Page} page @param {string} label */
export function figure(page, label) {
  return page.locator(`.figures dt:text-is("${label}") + dd`).innerText();
}

/** The file that a button downloads. @param {Page} page @param {Locator} within @param {string} name */
export async function downloaded(page, within, name) {
  const [download] = await Promise.all([page.waitForEvent("download"), press(within, name)]);
  return readFile(await download.path(), "utf8");
}

/** `MARKUP` is shown in `within`, and made no element. @param {Page} page @param {Locator} within */
export async function showsMarkupAsText(page, within, text = MARKUP) {
  await sees(within, text);
  assert.equal(await page.locator("#injected, img[src=x]").count(), 0);
}

/** @param {Page} page */
export async function fitsItsWidth(page) {
  const width = await page.evaluate(() => document.documentElement.scrollWidth);
  assert.equal(width, page.viewportSize()?.width, `${page.url()} scrolls sideways`);
}
