/* exported Dialog */

/** The open kernel, change or finding. The address names it by what lasts: its id and architecture. */
class Dialog {
  /**
   * @param {Data} data
   * @param {Record<string, Sheet>} sheets
   */
  constructor(data, sheets) {
    this.data = data;
    this.sheets = sheets;
    this.node = /** @type {HTMLDialogElement} */ (byId("detail"));
    this.drawn = "";
    byId("close").onclick = () => this.node.close();
    this.node.onclose = () => {
      if (!address.get("open") || this.node.open || !byId("absent").hidden) return;
      if (history.state === "dialog") history.back();
      else address.set({ open: "", id: "", on: "", copy: "" });
    };
  }

  /**
   * @param {string} kind
   * @param {string} id
   * @param {string} arch
   */
  namesakes(kind, id, arch) {
    const sheet = Object.hasOwn(this.sheets, kind) ? this.sheets[kind] : null;
    return sheet?.rows.filter((row) => sheet.cell("id", row).text === id && sheet.cell("arch", row).text === arch) ?? [];
  }

  /**
   * @param {string} kind
   * @param {number} row
   */
  open(kind, row) {
    const [id, on] = ["id", "arch"].map((key) => this.sheets[kind].cell(key, row).text);
    const copy = this.namesakes(kind, id, on).indexOf(row);
    address.set({ open: kind, id, on, copy: copy ? `${copy}` : "" }, this.node.open ? undefined : "dialog");
  }

  draw() {
    const kind = address.get("open");
    const row = this.namesakes(kind, address.get("id"), address.get("on"))[Number(address.get("copy"))];
    byId("absent").hidden = !kind || row !== undefined;
    if (row === undefined) {
      byId("absent").textContent = `The link is to ${address.get("id")} (${address.get("on")}), which this page does not have.`;
      return this.node.close();
    }
    const isNew = this.drawn !== `${kind} ${row}`;
    if (isNew) {
      this.drawn = `${kind} ${row}`;
      const sheet = this.sheets[kind];
      byId("detail-name").textContent = sheet.cell("name", row).text;
      byId("detail-body").replaceChildren(...(kind === "kernels" ? this.kernel(row) : this.entry(sheet, row)));
      this.node.scrollTop = 0;
    }
    if (!this.node.open) this.node.showModal();
    else if (isNew) byId("close").focus();
  }

  /**
   * The whole symbol and name, and the columns that `keys` accepts.
   * @param {Sheet} sheet
   * @param {number} row
   * @param {(key: string) => boolean} keys
   */
  facts(sheet, row, keys) {
    const list = element("dl", { class: "facts" });
    for (const { key, title } of sheet.columns.filter(({ key }) => keys(key) && !["name", "id", "file"].includes(key))) {
      const { text, tone } = sheet.cell(key, row);
      if (text) list.append(element("dt", {}, title), element("dd", { class: tone }, ...prose(text)));
    }
    const [display, symbol, readable] = this.data.names[sheet.name[row] ?? -1]?.map((at) => cellAt(at).text) ?? [];
    for (const [title, text] of [["full name", readable === display ? "" : readable], ["symbol", symbol]]) {
      if (text) list.append(element("dt", {}, title), element("dd", {}, element("code", { class: "whole", tabindex: 0 }, text)));
    }
    return list;
  }

  /**
   * A change, or a finding that is about no one kernel.
   * @param {Sheet} sheet
   * @param {number} row
   */
  entry(sheet, row) {
    const kernel = sheet.kernel[row];
    const link = kernel === null ? [] : [action(() => this.open("kernels", kernel), "Open the new kernel")];
    return [this.facts(sheet, row, () => true), ...link];
  }

  /** Advice and findings come first.
   * @param {number} row */
  kernel(row) {
    const { kernels } = this.sheets;
    const detail = this.data.kernel_details[row];
    if (!detail) {
      const command = `cubinspect show PATH --kernel SYMBOL --arch ${kernels.cell("arch", row).text}`;
      const hint = `This page has advice and machine code for the kernels that matter most. For this one, run \`${command}\`.`;
      return [this.builds(row), this.summary(row), ...this.said(row, ""), this.facts(kernels, row, () => true), this.curves(row), element("p", { class: "faint" }, ...prose(hint))];
    }
    const registers = kernels.cell("registers", row).rank ?? 0;
    const live = detail.live.length ? [pressure(detail.live, registers, Math.min(1080, innerWidth - 80))] : [];
    const advice = element("div", {}, ...drawBlocks(detail.advice));
    // What has a heading is about its launches and its code, and goes with the plot.
    const headed = detail.metrics.findIndex((block) => block.heading !== undefined);
    const resources = headed < 0 ? detail.metrics : detail.metrics.slice(0, headed);
    return [
      this.builds(row),
      this.summary(row),
      advice,
      ...this.said(row, advice.textContent ?? ""),
      ...live,
      ...drawBlocks(detail.metrics.slice(resources.length)),
      element("h3", {}, "Resources"),
      this.facts(kernels, row, () => false),
      element("div", { class: "resources" }, ...drawBlocks(resources)),
      this.curves(row),
    ];
  }

  /** @param {number} row */
  summary(row) {
    const [registers, occupancy, limiter] = ["registers", "occupancy", "limiter"].map((key) => this.sheets.kernels.cell(key, row));
    const text = `${registers.text} registers; occupancy ${occupancy.text}, limited by ${limiter.text}`;
    return element("p", { id: "detail-summary", class: "strong" }, occupancy.rank === null ? "" : text);
  }

  /** The same kernel for each architecture of its file.
   * @param {number} row */
  builds(row) {
    const { kernels } = this.sheets;
    const file = kernels.cell("artifact", row).text;
    const rows = kernels.rows.filter((other) => kernels.name[other] === kernels.name[row] && kernels.cell("artifact", other).text === file);
    rows.sort((a, b) => Number(kernels.cell("arch", a).rank) - Number(kernels.cell("arch", b).rank));
    const archs = new Map([...rows, row].map((other) => [kernels.cell("arch", other).text, other]));
    const buttons = [...archs].map(([arch, other]) => {
      const button = action(() => this.open("kernels", other), arch);
      if (other === row) button.setAttribute("aria-current", "true");
      return button;
    });
    return element("div", { class: "builds" }, ...buttons);
  }

  /**
   * A kernel's findings, and how it changed.
   * @param {number} row
   * @param {string} advice Help that stands in it is not repeated.
   */
  said(row, advice) {
    const items = [];
    for (const sheet of [this.sheets.findings, this.sheets.changes].filter(Boolean)) {
      for (const at of sheet.rows.filter((each) => sheet.kernel[each] === row)) {
        const [rule, says, help] = ["rule", "says", "help"].map((key) => sheet.cell(key, at).text);
        const text = `${rule || "since the old build"}: ${says}. ${advice.includes(help.replaceAll("`", "")) ? "" : help}`;
        items.push(element("li", {}, ...badge(sheet.cell("mark", at)), ...prose(text)));
      }
    }
    return items.length ? [element("h3", {}, "Findings"), element("ul", { class: "items" }, ...items)] : [];
  }

  /** @param {number} row */
  curves(row) {
    const launch = this.data.launches[this.data.launch[row] ?? -1];
    const axes = launch ? ["block size", "registers", "shared memory"] : [];
    const charts = axes.map((axis, at) =>
      curve(`Occupancy by ${axis}`, this.data.curves[launch.curves[at]], launch.max_warps, [launch.values[at], launch.warps / launch.max_warps]),
    );
    return element("div", { class: "charts" }, ...charts);
  }
}
