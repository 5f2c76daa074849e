// Drives the HTML page in headless Chromium: $CHROMIUM, or the first on PATH.
// It tests the binary in $CUBINSPECT, or else builds one.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { after, before, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const root = fileURLToPath(new URL("../..", import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "cubinspect-"));
const zoo = "fixtures/bin/zoo.cu13.sm_90.cubin";
const expected = JSON.parse(readFileSync(join(root, "fixtures/expected/zoo.cu13.sm_90.cubin.json")));
let browser;

before(async () => {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const candidates = process.env.PATH.split(delimiter).flatMap((path) => names.map((name) => join(path, name)));
  const executablePath = process.env.CHROMIUM ?? candidates.find(existsSync);
  assert.ok(executablePath, "install Chromium, or name it in CHROMIUM");
  browser = await chromium.launch({ executablePath });
});

after(async () => {
  await browser?.close();
  rmSync(folder, { recursive: true });
});

/** Opens what a command writes, offline. A script error or a request fails the test. */
async function open(t, ...words) {
  const file = join(folder, "page.html");
  const [program, ...first] = process.env.CUBINSPECT ? [process.env.CUBINSPECT] : ["cargo", "run", "-q", "--"];
  execFileSync(program, [...first, ...words, "--no-config", "--format=html", "-o", file], { cwd: root });
  const page = await browser.newPage({ offline: true, colorScheme: "light" });
  const trouble = [];
  page.on("pageerror", (error) => trouble.push(error.message));
  page.on("request", (request) => request.isNavigationRequest() || trouble.push(request.url()));
  t.after(() => assert.deepEqual(trouble, []));
  await page.goto(pathToFileURL(file).href);
  return page;
}

function column(page, number, table = "kernels") {
  return page.locator(`#${table} tbody td:nth-child(${number})`).allTextContents();
}

function log(kernels) {
  const path = join(folder, "build.log");
  const block = ([name, registers]) =>
    `ptxas info    : Compiling entry function '${name}' for 'sm_90'\nptxas info    : Used ${registers} registers\n`;
  writeFileSync(path, kernels.map(block).join(""));
  return path;
}

test("the filters narrow the table", async (t) => {
  const page = await open(t, "report", "fixtures/bin/zoo.o");
  await page.fill("#filter", "BLUR::");
  assert.equal((await column(page, 1)).length, 4);
  await page.selectOption("#arch", "sm_86");
  assert.deepEqual(await column(page, 2), ["sm_86", "sm_86"]);
  await page.fill("#filter", "");
  await page.check("#spilling");
  assert.deepEqual(await column(page, 1), ["spills", "hungry"]);
});

test("a column sorts both ways", async (t) => {
  const page = await open(t, "report", zoo);
  const rising = expected.kernels.map((kernel) => kernel.registers).sort((a, b) => a - b);
  const head = page.locator("#kernels").getByRole("button", { name: "Registers" });
  await head.click();
  assert.deepEqual((await column(page, 3)).map(Number), rising.toReversed());
  await head.click();
  assert.deepEqual((await column(page, 3)).map(Number), rising);
});

test("the keyboard alone finds, opens and closes a kernel", async (t) => {
  const page = await open(t, "report", zoo);
  await page.keyboard.press("/");
  await page.keyboard.type("spills");
  for (let presses = 0; presses < 20; presses++) {
    if (!(await page.locator("#kernels td button:focus").count())) await page.keyboard.press("Tab");
  }
  await page.keyboard.press("Enter");
  assert.equal(await page.textContent("#detail-name"), "spills");
  assert.equal(await page.locator("#detail .curve").count(), 3);
  assert.match(await page.textContent("#detail"), /register-spill/);
  await page.keyboard.press("Escape");
  assert.ok(await page.isHidden("#detail"));
});

test("a hostile name stays text", async (t) => {
  const name = `</script><img src=x onerror="window.broken=1"><!--<script>`;
  const page = await open(t, "report", log([[name, 32]]));
  await page.click("#kernels td button");
  assert.equal(await page.textContent("#detail-name"), name);
  assert.equal(await page.locator("img").count(), 0);
  assert.equal(await page.evaluate(() => window.broken), undefined);
});

test("50,000 kernels are all sorted and searched, not only those drawn", async (t) => {
  const kernels = Array.from({ length: 50_000 }, (_, at) => [`k${at}_`, at === 31_337 ? 255 : 16 + (at % 200)]);
  const page = await open(t, "report", log(kernels));
  await page.locator("#kernels").getByRole("button", { name: "Registers" }).click();
  assert.equal((await column(page, 1))[0], "k31337_");
  await page.fill("#filter", "k49999_");
  assert.deepEqual(await column(page, 1), ["k49999_"]);
});

test("the theme follows the system, and the button", async (t) => {
  const page = await open(t, "report", zoo);
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await page.click("#theme");
  assert.equal(await background(), light);
});

test("a diff shows what got worse", async (t) => {
  const page = await open(t, "diff", "fixtures/cases/gate.base.fatbin", "fixtures/cases/gate.spills-grow.fatbin");
  assert.equal((await column(page, 1, "changes"))[0], "worse");
  assert.match((await column(page, 6, "changes"))[0], /spills grew/);
});
