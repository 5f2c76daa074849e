// The page must say what the commands say, so their output is what these tests expect.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { inEachBrowser, json, log, run, write } from "./harness.js";

const ZOO = "@bin/zoo.lineinfo.sm_90.cubin";
const BASE = "@cases/gate.base.fatbin";
const WORSE = `${BASE} @cases/gate.spills-grow.fatbin`;
const FAILING = `check ${ZOO} --max-registers 64`;
const TREND = `trend ${WORSE} @cases/gate.better.fatbin`;

const numbers = (texts) => texts.map((text) => Number(text.replaceAll(",", "")));
const displayed = (kernels) => kernels.map((kernel) => kernel.display_name);
const colour = (tab, selector, property) =>
  tab.page.$eval(selector, (node, property) => getComputedStyle(node)[property], property);

const isOnScreen = (tab, selector) =>
  tab.page.$eval(selector, (node) => node.getBoundingClientRect().top >= 0 && node.getBoundingClientRect().top < innerHeight);

inEachBrowser({
  async "a check opens with its verdict and causes, and marks what fails"(tab) {
    await tab.open(`check ${ZOO}`);
    assert.match(await tab.text("#verdict"), /^Passed/);
    const passing = await colour(tab, "#verdict", "color");
    await tab.open(FAILING);
    assert.match(await tab.text("#verdict"), /^Failed/);
    assert.notEqual(await colour(tab, "#verdict", "color"), passing);
    const errors = json(FAILING).findings.filter((finding) => finding.severity === "error");
    assert.ok((await tab.text("#grounds")).includes(errors[0].message));
    assert.equal((await tab.texts("#kernels .mark.error")).length, errors.length);
    await tab.click("#grounds a");
    assert.equal((await tab.names("findings")).length, errors.length);
  },

  async "accepted findings, filters and what is incomplete are stated"(tab) {
    await tab.open(`check ${ZOO} --baseline ${ZOO} -k hungry`);
    assert.match(await tab.text("#scope"), /--kernel hungry.*baseline accepts/s);
    await tab.open(`check ${ZOO} absent.so`);
    assert.match(await tab.text("#opening"), /INCOMPLETE.*absent\.so/s);
  },

  async "a diff has its causes first, both files, and rows that open"(tab) {
    await tab.open(`diff ${WORSE} -D regression`);
    const { causes, changes } = json(`diff ${WORSE}`);
    assert.match(await tab.text("#verdict"), /^Failed: Worse/);
    assert.match(await tab.text("h1"), /gate\.base.*gate\.spills-grow/);
    assert.ok((await tab.text("#grounds")).includes(causes[0].message));
    assert.doesNotMatch(await tab.text("#opening"), /0 errors/);
    const moved = [changes[0].old, changes[0].new].map((side) => side.spill_bytes.toLocaleString("en-US")).join(" → ");
    assert.equal((await tab.column("changes", "spills"))[0], moved);
    await tab.fill("#arch", changes[0].arch);
    assert.deepEqual(new Set(await tab.column("changes", "arch")), new Set([changes[0].arch]));
    await tab.click("#changes td button");
    assert.match(await tab.text("#detail"), /spills grew.*gate\.base\.fatbin/s);
    await tab.click("#detail-body button", "Open the new kernel");
    assert.match(await tab.text("#detail"), /What to change/);
  },

  async "every change gives its reason, and a dropped target hides no regression"(tab) {
    await tab.open(`diff ${BASE} @cases/gate.noise.fatbin`);
    await tab.fill("#status", "changed");
    const reasons = await tab.column("changes", "why");
    assert.ok(reasons.length > 0 && reasons.every(Boolean));
    const later = write("later.json", run("report @cases/gate.spills-grow.fatbin --arch 90 -f json"));
    await tab.open(`diff ${BASE} ${later}`);
    assert.match((await tab.column("changes", "why"))[0], /spills grew/);
  },

  async "filter, sort and the open kernel survive a reload, and Back closes the dialog"(tab) {
    await tab.open("report @bin/zoo.o");
    await tab.fill("#filter", "blur::");
    await tab.click("#kernels th button", "registers");
    const names = await tab.names();
    await tab.click("#kernels td button");
    await tab.reload();
    assert.deepEqual([await tab.names(), await tab.text("#detail-name"), await tab.isOpen()], [names, names[0], true]);
    assert.equal(await tab.text("#kernels th[aria-sort=descending]"), "registers");
    const hash = await tab.page.evaluate(() => location.hash);
    await tab.back();
    assert.deepEqual([await tab.isOpen(), await tab.names()], [false, names]);
    await tab.open("report @bin/zoo.o", { hash });
    assert.equal(await tab.text("#detail-name"), names[0]);
    await tab.click("#close");
    await tab.until(() => !location.hash.includes("open"));
    assert.deepEqual(await tab.names(), names);
  },

  async "after Back from another page, the table is what the controls say"(tab) {
    await tab.open("report @bin/zoo.o");
    await tab.fill("#arch", "sm_86");
    await tab.click("#spilling");
    await tab.open(`check ${ZOO}`);
    await tab.back();
    await tab.ready();
    assert.ok(await tab.page.$eval("#spilling", (box) => box.checked));
    assert.deepEqual(await tab.names(), ["spills", "hungry"]);
  },

  async "the filter finds what --kernel does, in findings too"(tab) {
    await tab.open("report @bin/zoo.o");
    for (const pattern of ["blur::", "*ill*", "_ZN4blur", "hung*", "hu*y", "hu…y"]) {
      const { kernels, findings } = json(`report @bin/zoo.o -k ${pattern}`);
      await tab.fill("#filter", pattern);
      assert.deepEqual((await tab.names()).sort(), displayed(kernels).sort(), pattern);
      assert.equal((await tab.names("findings")).length, findings.length, pattern);
    }
    await tab.fill("#filter", "zoo.o");
    assert.deepEqual(await tab.names(), []);
  },

  async "a lower-case filter matches in any case, and a wildcard anywhere"(tab) {
    await tab.open(`report ${log([["softmax_rows", 32], ["cunn_SoftMaxForwardReg", 32], ["gemm", 32]])}`);
    for (const [pattern, found] of [["softmax", 2], ["SoftMax", 1], ["max*ward", 1], ["ward*max", 0]]) {
      await tab.fill("#filter", pattern);
      assert.equal((await tab.names()).length, found, pattern);
    }
  },

  async "a paired file is one entry, with both its removed and its worse kernels"(tab) {
    const build = (version, kernels) => {
      write(`v${version}/other.log`, readFileSync(log([["other", 32]])));
      return dirname(write(`v${version}/lib-${version}.0.log`, readFileSync(log(kernels))));
    };
    await tab.open(`diff ${build(1, [["kept", 32], ["same", 32], ["obsolete", 200]])} ${build(2, [["kept", 128], ["same", 32]])}`);
    assert.deepEqual((await tab.texts("#file option")).slice(1), ["lib-2.0.log", "other.log"]);
    await tab.fill("#file", await tab.page.$eval("#file option:nth-child(2)", (option) => option.value));
    assert.deepEqual(await tab.names("changes"), ["kept", "obsolete"]);
  },

  async "a column that knows nothing is left out"(tab) {
    await tab.open(`report ${log([["k", 32]])}`);
    const titles = await tab.texts("#kernels th");
    assert.ok(titles.includes("registers") && !["live", "loops", "instructions"].some((title) => titles.includes(title)), titles);
  },

  async "the size says that filters do not apply, and no tile leads to an empty table"(tab) {
    await tab.open("report @bin/zoo.o", { hash: "#by=arch" });
    const isSaid = () => tab.page.$eval("#size-scope", (note) => !note.hidden);
    assert.equal(await isSaid(), false);
    assert.match(await tab.text("#sizes"), /compute_/);
    assert.doesNotMatch(await tab.text("#size button"), /compute_/);
    await tab.click("#treemap button");
    assert.ok((await tab.names()).length > 0 && (await isSaid()));
  },

  async "a link leads to its section, or says that its kernel is absent"(tab) {
    for (const [hash, id] of [["#findings", "findings"], ["#rule=register-spill", "findings"], ["#size", "size"]]) {
      await tab.open("report @bin/zoo.o", { hash, height: 500 });
      assert.ok(await isOnScreen(tab, `#${id}`), hash);
    }
    await tab.open("report @bin/zoo.o", { hash: "#open=kernels&id=gone&on=sm_90" });
    assert.match(await tab.text("#absent:not([hidden])"), /gone \(sm_90\)/);
  },

  async "Next goes to the top of the new page"(tab) {
    await tab.open(`report ${log(Array.from({ length: 60 }, (_, at) => [`k${at}`, 32]))}`, { height: 400 });
    await tab.click("#kernels .pager button", "Next");
    assert.ok(await isOnScreen(tab, "#kernels tbody tr"));
  },

  async "a diff with long names and reasons fits 1280 pixels"(tab) {
    const build = (registers) => log(Array.from({ length: 9 }, (_, at) => [`k${at}${"_long_name".repeat(15)}`, registers]));
    for (const line of [`diff ${build(32)} ${build(128)}`, "diff @refactored/base.fatbin @refactored/edited.fatbin"]) {
      await tab.open(line, { width: 1280, height: 720 });
      assert.ok(await tab.page.$eval("#changes .scroll", (frame) => frame.scrollWidth <= frame.clientWidth), line);
      assert.ok(await tab.page.$$eval("#changes tbody tr", (rows) => rows.every((row) => row.offsetHeight < 80)), line);
    }
  },

  async "the limiter is a column and leads the dialog, whose Close stays in sight on a phone"(tab) {
    await tab.open(`report ${ZOO} -k hungry`, { width: 1280 });
    assert.ok((await tab.texts("#kernels th:not([hidden])")).includes("limited by"));
    await tab.open(`report ${ZOO} -k hungry`, { width: 390, height: 600 });
    await tab.click("#kernels td button");
    assert.ok((await tab.text("#detail-summary")).endsWith("limited by registers") && (await isOnScreen(tab, "#detail-summary")));
    await tab.page.$eval("#detail", (dialog) => dialog.scrollTo(0, dialog.scrollHeight));
    assert.ok(await isOnScreen(tab, "#close"));
  },

  async "a change has its work and opcodes, and a kernel its units and main loop"(tab) {
    const line = "diff @edits/nbody.base.cubin @edits/nbody.precise.cubin";
    const [{ work_ratio, opcode_changes }] = json(line).changes;
    await tab.open(line);
    assert.deepEqual(await tab.column("changes", "work"), [`${work_ratio.toFixed(2)}×`]);
    await tab.click("#changes td button");
    assert.ok((await tab.text("#detail")).includes(`${opcode_changes[0].opcodes[0].opcode} `));
    await tab.click("#detail-body button", "Open the new kernel");
    assert.match(await tab.text("#detail"), /main loop/i);
    assert.match(await tab.text("#detail"), /Estimated work.*issue/s);
  },

  async "a long symbol is whole, and finds its kernel when pasted"(tab) {
    const symbols = ["a", "b"].map((end) => `_Z1fI901${"x".repeat(900)}${end}Evv`);
    await tab.open(`report ${log(symbols.map((symbol) => [symbol, 32]))}`);
    for (const pasted of [`void f<${"x".repeat(900)}b>()`, symbols[1]]) {
      await tab.fill("#filter", pasted);
      assert.equal((await tab.names()).length, 1);
    }
    await tab.click("#kernels td button");
    assert.ok((await tab.texts("#detail .whole")).includes(symbols[1]));
  },

  async "the dialog leads with the advice of show, and has its spills, loops and live registers"(tab) {
    await tab.open(`report ${ZOO}`);
    await tab.click("#kernels td button", "spills");
    const [{ advice, builds }] = json(`show ${ZOO} -k spills`).kernels;
    const text = await tab.text("#detail");
    assert.match((await tab.texts("#detail h3"))[0], /^What to change/);
    for (const each of advice) assert.ok(text.includes(each.text.replaceAll("`", "")), each.text);
    for (const { location } of builds[0].spill_sites) assert.ok(text.includes(`zoo.cu:${location.line}`));
    assert.match(text, /a\[i\] = p\[/);
    assert.match(await tab.text("#pressure figcaption"), new RegExp(`at most ${builds[0].code.peak_live_registers},`));
    assert.ok((await tab.texts("#pressure .spill")).length > 0);
    assert.equal((await tab.texts("#pressure .loop")).length > 0, builds[0].code.loops.length > 0);
    assert.doesNotMatch(await tab.text("main"), /`/);
  },

  async "a profile orders the kernels by time, and gives their launches"(tab) {
    const line = "report @profiles/solver.o.gz @profiles/solver.sqlite.gz";
    await tab.open(line);
    assert.equal((await tab.names())[0], json(line).kernels[0].display_name);
    assert.equal(await tab.text("#kernels th[aria-sort]"), "share");
    await tab.click("#kernels td button");
    assert.match(await tab.text("#detail"), /As launched/);
  },

  async "the size is that of size, each tile has a label, and a tile opens its family alone"(tab) {
    await tab.open("report @bin/zoo.zstd.fatbin");
    const { families } = json("size @bin/zoo.zstd.fatbin");
    assert.deepEqual(await tab.names("sizes"), families.slice(0, 10).map((each) => each.family));
    assert.ok((await tab.text("#treemap > :first-child")).startsWith(families[0].family));
    const fits = (tiles) => tiles.every((tile) => tile.scrollHeight <= tile.clientHeight && tile.clientWidth > 60);
    assert.ok(await tab.page.$$eval("#treemap > :not(.rest)", fits));
    await tab.open(`report @cases/twins.base.so ${log([["twin_too", 8]])}`);
    await tab.click("#treemap button", "twin");
    assert.ok((await tab.names()).length > 0 && !(await tab.names()).includes("twin_too"));
  },

  async "--sort holds, a column sorts both ways, and sm_75 comes before sm_100"(tab) {
    const line = "report @bin/zoo.cu12.sm_100.cubin @bin/zoo.cu13.sm_75.cubin --sort registers";
    await tab.open(line);
    assert.deepEqual(await tab.names(), displayed(json(line).kernels).slice(0, 20));
    await tab.click("#kernels th button", "registers");
    const rising = json(line).kernels.map((kernel) => kernel.registers).reverse();
    assert.deepEqual(numbers(await tab.column("kernels", "registers")), rising.slice(0, 20));
    await tab.click("#kernels th button", "arch");
    assert.equal((await tab.column("kernels", "arch"))[0], "sm_75");
    assert.deepEqual((await tab.texts("#arch option")).slice(1), ["sm_75", "sm_100"]);
  },

  async "the keyboard alone finds, opens and closes a kernel, and keeps its place"(tab) {
    const { keyboard } = tab.page;
    const focused = () => tab.page.evaluate(() => document.activeElement.textContent);
    await tab.open("report @bin/zoo.o");
    await tab.click("#kernels .pager button", "Next");
    await keyboard.press("Enter");
    assert.equal(await focused(), "Next");
    assert.match(await tab.text("#kernels .pager"), /21–(\d+) of \1$/);
    await keyboard.type("/hungry");
    for (let presses = 0; presses < 30 && (await focused()) !== "hungry"; presses++) await keyboard.press("Tab");
    await keyboard.press("Enter");
    assert.equal(await tab.text("#detail-name"), "hungry");
    await keyboard.press("Escape");
    await tab.until(() => !location.hash.includes("open"));
    assert.deepEqual([await tab.isOpen(), await focused()], [false, "hungry"]);
  },

  async "a phone has values in sight"(tab) {
    for (const [line, table] of [[FAILING, "kernels"], [`diff ${WORSE}`, "changes"]]) {
      await tab.open(line, { width: 390, height: 844 });
      const isInSight = (node) => node.getBoundingClientRect().right <= innerWidth && node.getBoundingClientRect().bottom <= innerHeight;
      assert.ok(await tab.page.$eval(`#${table} td.number:not([hidden])`, isInSight), line);
      assert.ok(await tab.page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), line);
    }
  },

  async "the theme is remembered"(tab) {
    await tab.open(FAILING);
    const before = await colour(tab, "body", "backgroundColor");
    await tab.click("#theme");
    await tab.reload();
    assert.notEqual(await colour(tab, "body", "backgroundColor"), before);
  },

  async "a hostile name or address stays text"(tab) {
    const name = `</script><img src=x onerror="window.broken=1"><!--<script>`;
    await tab.open(`report ${log([[name, 32]])}`, { hash: "#open=constructor&kernels-page=-9&kernels-sort=__proto__&by=%" });
    await tab.click("#kernels td button");
    assert.equal(await tab.text("#detail-name"), name);
    assert.deepEqual(await tab.page.evaluate(() => [document.images.length, "broken" in window]), [0, false]);
  },

  async "a large page is compressed, and all its kernels are sorted and searched"(tab) {
    const kernels = Array.from({ length: 20_000 }, (_, at) => [`k${at}_`, at === 11_337 ? 8 : 16 + (at % 200)]);
    const line = `report ${log(kernels)} --sort registers`;
    await tab.open(line);
    assert.ok(!run(`${line} --format html`).includes("k19999_"));
    await tab.click("#kernels th button", "registers");
    assert.equal((await tab.names())[0], "k11337_");
    await tab.fill("#filter", "k19999_");
    assert.deepEqual(await tab.names(), ["k19999_"]);
  },

  async "a trend plots each build, and names what moved"(tab) {
    await tab.open(TREND);
    const { points, movers } = json(TREND);
    const tips = points.map((point) => `${point.label}: ${point.spill_bytes.toLocaleString("en-US")}`);
    assert.deepEqual(await tab.texts("#plots figure:nth-child(2) .point"), tips);
    assert.ok((await tab.texts("#tables td")).includes(movers[0].family));
    assert.equal((await tab.texts("#plots figure:nth-child(2) .tick")).length, points.length);
    assert.match(await tab.text("h1"), /gate\.better\.fatbin/);
  },

  async "a trend counts the kernels that a sum leaves out"(tab) {
    const both = write("both.json", run(`report ${ZOO} ${log([["k", 32]])} -f json`));
    const [{ unknown_spill_kernels, kernels }] = json(`trend ${both} ${both}`).points;
    await tab.open(`trend ${both} ${both}`);
    assert.ok((await tab.text("#plots")).includes(`(${unknown_spill_kernels} of ${kernels} unknown)`));
  },

  async "axe finds no fault, in either theme"(tab) {
    for (const line of [`${FAILING} -k hungry`, `diff ${WORSE} -k crowded`, TREND]) {
      await tab.open(line);
      await tab.click("#theme");
      assert.deepEqual(await tab.violations(), [], line);
    }
    await tab.open(`${FAILING} -k hungry`);
    await tab.click("#theme");
    await tab.click("#kernels td button");
    assert.deepEqual(await tab.violations(), []);
  },
});
