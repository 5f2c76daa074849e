// Opens what a command writes in a headless browser. Firefox is driven by WebDriver BiDi.
// The binary is the one in $CUBINSPECT, or else cargo's. $BROWSERS narrows the browsers.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { after, before, describe, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath, pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";

export const root = fileURLToPath(new URL("../..", import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "cubinspect-"));
process.on("exit", () => rmSync(folder, { recursive: true }));

// Later releases of Puppeteer send commands that Firefox ESR lacks, so its version is pinned.
const BROWSERS = {
  // Chromium's sandbox needs what a container lacks.
  chromium: { browser: "chrome", programs: ["chromium", "chromium-browser", "google-chrome"], args: ["--no-sandbox"] },
  firefox: { browser: "firefox", programs: ["firefox-esr", "firefox"], args: [] },
};

export function launch(name) {
  const { browser, programs, args } = BROWSERS[name];
  const candidates = process.env.PATH.split(delimiter).flatMap((path) => programs.map((program) => join(path, program)));
  const executablePath = process.env[name.toUpperCase()] ?? candidates.find(existsSync);
  assert.ok(executablePath, `install ${programs[0]}, or name it in ${name.toUpperCase()}`);
  return puppeteer.launch({ browser, executablePath, args, timeout: 120_000 });
}

const outputs = new Map();

/** The standard output of a command line. `@NAME` is a fixture. */
export function run(line) {
  if (!outputs.has(line)) {
    const [program, ...first] = process.env.CUBINSPECT ? [process.env.CUBINSPECT] : ["cargo", "run", "-q", "--"];
    const words = line.split(" ").map((word) => word.replace(/^@/, "fixtures/"));
    const done = spawnSync(program, [...first, ...words, "--no-config"], { cwd: root, encoding: "utf8", maxBuffer: 1 << 28 });
    assert.ok(done.stdout, done.stderr);
    outputs.set(line, done.stdout);
  }
  return outputs.get(line);
}

export const json = (line) => JSON.parse(run(`${line} --format json`));

export function write(name, text) {
  mkdirSync(dirname(join(folder, name)), { recursive: true });
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

let files = 0;

/** A build log of kernels, each a name and its registers. */
export function log(kernels) {
  const block = ([name, registers]) =>
    `ptxas info    : Compiling entry function '${name}' for 'sm_90'\nptxas info    : Used ${registers} registers\n`;
  return write(`${files++}.log`, kernels.map(block).join(""));
}

/** A page, with the few things that the tests do to it. */
class Tab {
  constructor(page) {
    this.page = page;
  }

  async open(line, { hash = "", width = 1400, height = 900 } = {}) {
    await this.page.setViewport({ width, height });
    await this.page.goto(pathToFileURL(write(`${files++}.html`, run(`${line} --format html`))).href + hash);
    await this.ready();
  }

  ready() {
    return this.until(() => document.querySelector("main:not([aria-busy])") !== null);
  }

  /** Puppeteer's own waiting needs `eval`, which the page forbids. A navigation can fail one try. */
  async until(test, ...values) {
    for (let tries = 0; tries < 1000; tries++) {
      if (await this.page.evaluate(test, ...values).catch(() => false)) return;
      await setTimeout(30);
    }
    assert.fail(`never true: ${test}`);
  }

  async reload() {
    await this.page.reload();
    await this.ready();
  }

  async back() {
    const before = await this.page.evaluate(() => location.href);
    await this.page.evaluate(() => void window.setTimeout(() => history.back()));
    await this.until((before) => location.href !== before, before);
  }

  texts(selector) {
    return this.page.evaluate((selector) => [...document.querySelectorAll(selector)].map((node) => node.textContent), selector);
  }

  async text(selector) {
    return (await this.texts(selector)).join("\n");
  }

  names(table = "kernels") {
    return this.texts(`#${table} td.name button`);
  }

  async column(table, title) {
    const at = (await this.texts(`#${table} thead tr > *`)).indexOf(title);
    assert.ok(at >= 0, `#${table} has no column ${title}`);
    return this.texts(`#${table} tbody td:nth-child(${at + 1})`);
  }

  /** Clicks the first match, or the first whose text starts with `text`. */
  async click(selector, text = "") {
    const at = (await this.texts(selector)).findIndex((each) => each.startsWith(text));
    assert.ok(at >= 0, `no ${selector} says ${text}`);
    const target = (await this.page.$$(selector))[at];
    await target.evaluate((node) => node.scrollIntoView({ block: "center" }));
    await target.click();
  }

  /** As a paste, or a choice from a list, does. */
  fill(selector, value) {
    const set = (node, value) => {
      node.value = value;
      node.dispatchEvent(new Event("input"));
    };
    return this.page.$eval(selector, set, value);
  }

  isOpen() {
    return this.page.$eval("#detail", (dialog) => dialog.open);
  }

  async violations() {
    await this.page.evaluate(readFileSync(new URL("node_modules/axe-core/axe.min.js", import.meta.url), "utf8"));
    const found = async () => (await window.axe.run({ resultTypes: ["violations"] })).violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
    return this.page.evaluate(found);
  }
}

/** Runs each test in each browser. A script error or a request for anything else fails it. */
export function inEachBrowser(tests) {
  for (const name of (process.env.BROWSERS ?? "chromium,firefox").split(",")) {
    describe(name, () => {
      let browser;
      before(async () => (browser = await launch(name)));
      after(() => browser?.close());
      for (const [title, body] of Object.entries(tests)) {
        test(title, async (t) => {
          const [page, trouble] = [await browser.newPage(), []];
          t.after(() => page.close());
          page.on("pageerror", (error) => trouble.push(error.message));
          page.on("request", (request) => /^(file|data|blob|about):/.test(request.url()) || trouble.push(request.url()));
          await body(new Tab(page));
          assert.deepEqual(trouble, []);
        });
      }
    });
  }
}
