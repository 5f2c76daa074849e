/**
 * What `data.rs` writes.
 * @typedef {{ columns: Column[], name: (number | null)[], kernel: (number | null)[] }} SheetData
 * @typedef {object} ReportData
 * @property {number} verdict
 * @property {{ text: string, cause: number | null, rule: string | null }[]} reasons
 * @property {Block[]} scope
 * @property {string | null} sort
 * @property {SheetData} kernels
 * @property {SheetData} findings
 * @property {SheetData | null} changes
 * @property {(number | null)[]} causes
 * @property {Block[]} other_changes
 * @property {Block[]} unmatched
 * @property {Block[]} architectures
 * @property {Sizes | null} size
 * @property {Record<number, { advice: Block[], metrics: Block[], live: number[] }>} kernel_details
 * @property {(number | null)[]} launch
 * @property {{ values: number[], curves: number[], warps: number, max_warps: number }[]} launches
 * @property {number[][]} curves
 * @property {Record<string, string>} files
 * @property {number[][]} names
 * @typedef {Head & ReportData} Data
 */

/** Keys of the address. The first few have a control of the same id. */
const CONTROLS = ["filter", "arch", "file", "spilling", "failing", "status", "rule"];
const FILTERS = [...CONTROLS, "family", "kernel", "cause"];
const FIRST_PAGES = { "kernels-page": "", "findings-page": "", "changes-page": "" };
const NO_FILTERS = { ...Object.fromEntries(FILTERS.map((key) => [key, ""])), ...FIRST_PAGES };

/**
 * Puts other filters in place of the present ones, and goes to the table that shows their rows.
 * @param {string} table
 * @param {Record<string, string>} filters
 */
function goTo(table, filters) {
  address.set({ ...NO_FILTERS, ...filters }, "step");
  byId(table).closest("section")?.scrollIntoView();
  /** @type {HTMLElement} */ (byId(table).firstElementChild).focus({ preventScroll: true });
}

/** The part of the page that each key of the address is about. */
const SECTION_OF = { rule: "findings", cause: "changes", status: "changes", by: "sizes", family: "kernels", kernel: "kernels" };

/** The browser looks for a link's target before the script has drawn it. */
function scrollToLinked() {
  const ids = new Map(Object.entries(SECTION_OF));
  const named = [...address.chosen.keys()].map((key) => document.getElementById(ids.get(key) ?? key.replace(/-(page|sort)$/, "")));
  named.map((node) => node?.closest("section")).find((section) => section && !section.hidden)?.scrollIntoView();
}

/** @param {Data} data */
function drawOpening(data) {
  const { text, tone } = cellAt(data.verdict);
  byId("verdict").textContent = text;
  byId("opening").dataset.tone = tone;
  const grounds = data.reasons.map(({ text, cause, rule }) => {
    if (cause === null && rule === null) return prose(text);
    /** @type {Record<string, string>} */
    const filters = rule ? { rule } : { cause: `${Number(cause) + 1}` };
    const link = element("a", { href: `#${new URLSearchParams(filters)}` }, "Show");
    link.onclick = (event) => {
      event.preventDefault();
      goTo(rule ? "findings" : "changes", filters);
    };
    return [...prose(text), " ", link];
  });
  byId("grounds").append(...folded("ol", grounds, innerWidth > 700 ? 5 : 2));
  byId("scope").append(...drawBlocks(data.scope));
}

/**
 * @param {Record<string, Sheet>} sheets
 * @param {Map<string, string>} shortNames Of files.
 */
function fillControls(sheets, shortNames) {
  /**
   * @param {string} id
   * @param {string[][]} options Each is a value and its text.
   */
  const offer = (id, options) => {
    for (const [value, text] of options) byId(id).append(element("option", { value }, text));
    byId(id).hidden = options.length === 0 || (id === "file" && options.length === 1);
  };
  /** @param {string} key */
  const distinct = (key) => {
    const texts = new Set(Object.values(sheets).flatMap((sheet) => [...sheet.tally(key).keys()]));
    return [...texts].sort(new Intl.Collator("en", { numeric: true }).compare);
  };
  /** @param {Iterable<[string, number]>} counts */
  const counted = (counts) => [...counts].map(([value, total]) => [value, `${value} (${count(total)})`]);
  offer("arch", distinct("arch").map((arch) => [arch, arch]));
  offer("file", distinct("artifact").map((path) => [path, shortNames.get(path) ?? path]));
  offer("rule", counted(sheets.findings.tally("rule")));
  offer("status", counted(sheets.changes?.tally("mark") ?? []));
  for (const id of CONTROLS) {
    const control = field(id);
    const value = () => (control.type === "checkbox" ? (control.checked ? "1" : "") : control.value);
    control.oninput = () => address.set({ [id]: value(), ...FIRST_PAGES });
  }
  byId("controls").onsubmit = (event) => event.preventDefault();
  byId("clear").onclick = () => {
    address.set(NO_FILTERS, "step");
    byId("filter").focus();
  };
}

/** @param {boolean} ignoresCase */
function drawControls(ignoresCase) {
  for (const id of CONTROLS) {
    const [control, value] = [field(id), address.get(id)];
    if (control.type === "checkbox") control.checked = Boolean(value);
    else if (control.value !== value) control.value = value;
  }
  const others = FILTERS.slice(CONTROLS.length).filter((key) => address.get(key));
  const said = others.map((key) => `Only ${key} ${address.get(key)}.`);
  byId("active").textContent = [...said, ignoresCase ? "Letter case is ignored, since nothing else matches." : ""].join(" ");
  byId("clear").hidden = byId("size-scope").hidden = !FILTERS.some((key) => address.get(key));
}

/**
 * The filters that all tables share.
 * @param {Data} data
 * @param {Sheet} sheet
 * @param {Sheet} kernels
 * @param {boolean[] | null} named For each name, whether the pattern selects it.
 * @returns {(row: number) => boolean}
 */
function sharedFilter(data, sheet, kernels, named) {
  const [arch, file, family, kernel, spilling, failing] = ["arch", "file", "family", "kernel", "spilling", "failing"].map((key) => address.get(key));
  return (row) => {
    const name = sheet.name[row];
    const build = sheet === kernels ? row : sheet.kernel[row];
    return (
      (!named || named[name ?? -1]) &&
      (!arch || sheet.cell("arch", row).text === arch) &&
      (!file || sheet.cell("artifact", row).text === file) &&
      (!family || (name !== null && cellAt(data.names[name][4]).text === family)) &&
      (!kernel || sheet.cell("name", row).text === kernel) &&
      (!spilling || (build !== null && Boolean(kernels.cell("spills", build).rank))) &&
      (!failing || sheet.cell("mark", row).tone === "error")
    );
  };
}

/** @param {Table} table */
function drawHistograms({ sheet, shown }) {
  const width = Math.max(280, byId("register-chart").clientWidth);
  const registers = shown.map((row) => sheet.cell("registers", row).rank);
  const shares = shown.map((row) => sheet.cell("occupancy", row).rank).map((share) => share && share * 100);
  byId("register-chart").replaceChildren(histogram("Kernels by registers", registers, 256, 32, "", width));
  byId("occupancy-chart").replaceChildren(histogram("Kernels by occupancy", shares, 100, 16, "%", width));
}

/** @param {Data} data */
function drawReport(data) {
  const [kernels, findings] = [new Sheet(data.kernels), new Sheet(data.findings)];
  const changes = data.changes && new Sheet(data.changes);
  const sheets = { kernels, findings, ...(changes && { changes }) };
  const dialog = new Dialog(data, sheets);
  /** @param {number} row */
  const openFinding = (row) => () => dialog.open(findings.kernel[row] === null ? "findings" : "kernels", findings.kernel[row] ?? row);
  const kernelTable = new Table("kernels", kernels, 20, (row) => () => dialog.open("kernels", row), data.sort);
  const findingTable = new Table("findings", findings, 10, openFinding);
  const changeTable = changes && new Table("changes", changes, 15, (row) => () => dialog.open("changes", row));
  const listed = {
    arch: kernels.tally("arch"),
    file: kernels.tally("artifact"),
    kernel: kernels.tally("name"),
    family: new Set(kernels.name.map((name) => cellAt(data.names[name ?? 0][4]).text)),
  };
  const sizes = data.size && new SizeView(data.size, listed, (filters) => goTo("kernels", filters));
  const names = data.names.map((forms) => forms.slice(0, 4).map((at) => cellAt(at).text));

  drawOpening(data);
  fillControls(sheets, new Map(Object.entries(data.files)));
  byId("diff").hidden = !changes;
  byId("other-changes").append(...drawBlocks(data.other_changes));
  byId("unmatched").append(...drawBlocks(data.unmatched));
  byId("architectures").append(...drawBlocks(data.architectures));

  let search = { pattern: "", found: /** @type {boolean[]} */ ([]), ignoresCase: false };
  address.onchange = () => {
    const [pattern, rule, status, cause] = ["filter", "rule", "status", "cause"].map((key) => address.get(key).trim());
    if (pattern !== search.pattern) search = { pattern, ...matchNames(pattern, names) };
    /** @param {Sheet} sheet */
    const filterOf = (sheet) => sharedFilter(data, sheet, kernels, pattern ? search.found : null);
    drawControls(search.ignoresCase);
    kernelTable.draw(filterOf(kernels));
    drawHistograms(kernelTable);
    const keepsFinding = filterOf(findings);
    findingTable.draw((row) => keepsFinding(row) && (!rule || findings.cell("rule", row).text === rule));
    if (changes) {
      const keeps = filterOf(changes);
      changeTable?.draw((row) => keeps(row) && (!status || changes.cell("mark", row).text === status) && (!cause || data.causes[row] === Number(cause) - 1));
    }
    sizes?.draw();
    dialog.draw();
  };
  address.read();
  scrollToLinked();
}

document.onkeydown = (event) => {
  if (event.key === "/" && document.activeElement !== byId("filter") && !byId("detail").hasAttribute("open")) {
    event.preventDefault();
    byId("filter").focus();
  }
};

start(drawReport);
