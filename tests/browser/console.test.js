// One morning at the console, in Chromium. Each test goes on from the one before it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join, resolve } from "node:path";
import { after, before, test } from "node:test";

import { chromium } from "playwright-core";

import { MARKUP, NEEDS_DESIGN, NEVER_ENDS, startModel } from "./model.js";
import { World, stop } from "./world.js";

const DESIGNED = "Redesign the welcome screen";
const PAGES = ["", "inbox", "queue", "runs", "spending", "schedules", "workflows", "lessons"];
const DESK = { width: 1280, height: 900 };
const PHONE = { width: 375, height: 740 };

const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath });
const page = await browser.newPage({ viewport: DESK });
const model = await startModel();
const world = new World(model.url);
const daemon = world.startDaemon();
/** @type {string[]} */
const complaints = [];

before(async () => {
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
  await page.goto(await world.startConsole());
});

after(async () => {
  await browser.close();
  await world.end();
  model.stop();
});

test("the token leaves the address bar, and no script can read the cookie", async () => {
  assert.equal(new URL(page.url()).search, "");
  assert.equal(await page.evaluate(() => document.cookie), "");
  await page.getByText("Daemon running").waitFor();
});

test("news arrives without a reload, and spares what is being typed", async () => {
  world.queue(1, DESIGNED, `Follow the ${NEEDS_DESIGN}.`);
  const box = page.getByLabel("Advice, or a reason to reject");
  await box.pressSequentially("Half a");
  world.queue(2, "Print the version in the footer", "People ask which one they have.");
  await page.locator("li", { hasText: "Print the version" }).getByText("merged").waitFor();
  await page.keyboard.type(" thought");
  assert.equal(await box.inputValue(), "Half a thought");
  await box.clear();
});

test("every page fits a desk and a phone, in light and dark", async () => {
  world.queue(3, "Retry failed uploads", `Use ${NEVER_ENDS} backoff.`);
  await page.getByLabel("Time used").first().waitFor();
  for (const path of PAGES) {
    await visit(path);
    await look(path || "today");
  }
  await visit("workflows");
  await follow(page.locator("a[href^='/workflows/wr.coding']").first());
  await look("workflow");
});

test("a design is approved by keyboard alone", async () => {
  await visit("");
  await page.keyboard.press("2");
  await page.waitForURL("**/inbox");
  for (const key of ["j", "Tab", "Tab"]) await page.keyboard.press(key);
  assert.equal(await page.locator(":focus").textContent(), "Approve");
  await page.keyboard.press("Enter");
  await page.getByRole("status").getByText(`Approved: ${DESIGNED}`).waitFor();
  await page.getByText("Nothing needs you").waitFor();
  await visit("runs");
  await page.locator("li", { hasText: DESIGNED }).getByText("merged").waitFor();
});

test("markup from an issue or a model stays text, and history outlives the daemon", async () => {
  world.queue(4, MARKUP, MARKUP);
  await page.locator("li", { hasText: MARKUP }).getByText("merged").waitFor();
  await stop(daemon);
  await page.getByText("Daemon stopped").waitFor();
  await assertMarkupIsText();
  for (const [name, link] of [
    ["run", MARKUP],
    ["diff", "Diff"],
    ["run", "Timeline"],
    ["session", "coding"],
  ]) {
    await follow(page.getByRole("link", { name: link }).first());
    await assertMarkupIsText();
    await look(name);
  }
});

test("no script failed, and nothing broke the content security policy", () => {
  assert.deepEqual(complaints, []);
});

/** @param {string} path */
async function visit(path) {
  await page.goto(new URL(`/${path}`, page.url()).href);
}

/** @param {import("playwright-core").Locator} link */
async function follow(link) {
  const target = await link.getAttribute("href");
  await link.click();
  await page.waitForURL((url) => url.pathname === target);
}

async function assertMarkupIsText() {
  assert((await page.locator("main").textContent())?.includes(MARKUP));
  assert.equal(await page.locator("main img, main script").count(), 0);
}

/**
 * Checks that the page needs no sideways scrolling, and saves it if `SCREENSHOTS` is set.
 * @param {string} name
 */
async function look(name) {
  for (const [variant, viewport, colorScheme] of /** @type {const} */ ([
    ["phone", PHONE, "light"],
    ["dark", DESK, "dark"],
    ["light", DESK, "light"],
  ])) {
    await page.setViewportSize(viewport);
    await page.emulateMedia({ colorScheme });
    const width = await page.evaluate(() => document.documentElement.scrollWidth);
    assert(width <= viewport.width, `${name} is ${width} pixels wide as ${variant}`);
    if (process.env.SCREENSHOTS) {
      const folder = resolve(process.env.INIT_CWD ?? "", process.env.SCREENSHOTS);
      // Hiding the caret would inject a style, which the policy forbids.
      const path = join(folder, `${name}-${variant}.png`);
      await page.screenshot({ path, fullPage: true, caret: "initial" });
    }
  }
}
