/* exported SizeView */

/**
 * @typedef {{ key: string, title: string, columns: Column[], weights: number[], artifacts: string[] }} SizeList
 * @typedef {{ headline: string, lists: SizeList[], notes: Block[] }} Sizes
 */

/** The least that a tile needs for its label, in pixels. */
const TILE = { width: 84, height: 40, most: 40 };

/** One of the lists of `cubinspect size`, as tiles and as a table. */
class SizeView {
  /**
   * @param {Sizes} sizes
   * @param {Record<string, { has(value: string): boolean }>} listed For each filter, the values that some kernel has.
   * @param {(filters: Record<string, string>) => void} narrow Shows the kernels of an entry.
   */
  constructor({ headline, lists, notes }, listed, narrow) {
    this.listed = listed;
    this.lists = lists;
    this.narrow = narrow;
    this.list = lists[0];
    /** @type {Table | null} */
    this.table = null;
    byId("size").hidden = false;
    byId("size-headline").textContent = headline;
    byId("size-notes").append(...drawBlocks(notes));
    byId("by").append(...lists.map(({ key, title }) => element("option", { value: key }, `By ${title}`)));
    byId("by").oninput = () => address.set({ by: field("by").value, "sizes-page": "" });
    addEventListener("resize", () => this.drawTiles());
  }

  draw() {
    const list = this.lists.find(({ key }) => key === (address.get("by") || "family")) ?? this.lists[0];
    field("by").value = list.key;
    if (!this.table || list !== this.list) {
      this.list = list;
      this.table = new Table("sizes", new Sheet(list), 10, (row) => this.opener(row));
      this.drawTiles();
    }
    this.table.draw(() => true);
  }

  /** @param {number} row */
  name(row) {
    return cellAt(this.list.columns[this.list.columns.length - 1].cells[row]).text;
  }

  /** Null for an entry with no kernel in the table, as PTX has none.
   * @param {number} row */
  opener(row) {
    const { key, artifacts } = this.list;
    const value = key === "file" ? artifacts[row] : this.name(row);
    return this.listed[key]?.has(value) ? () => this.narrow({ [key]: value }) : null;
  }

  /** As many entries as have room for a label, and one tile for the others. */
  drawTiles() {
    const { weights, columns } = this.list;
    const box = { left: 0, top: 0, width: byId("treemap").clientWidth, height: byId("treemap").clientHeight };
    const rows = [...weights.keys()].filter((row) => weights[row] > 0).sort((a, b) => weights[b] - weights[a]);
    /** @param {number} shown */
    const layout = (shown) => {
      const rest = rows.slice(shown).reduce((sum, row) => sum + weights[row], 0);
      return treemap([...rows.slice(0, shown).map((row) => weights[row]), ...(rest ? [rest] : [])], box);
    };
    let shown = Math.min(rows.length, TILE.most);
    while (shown > 1 && layout(shown).slice(0, shown).some(({ width, height }) => width < TILE.width || height < TILE.height)) shown--;
    const tiles = layout(shown).map((place, at) => {
      const row = rows[at];
      const lines = at < shown
        ? [this.name(row), `${cellAt(columns[0].cells[row]).text}, ${cellAt(columns[1].cells[row]).text}`]
        : [`${count(rows.length - shown)} more`];
      const spans = lines.map((line) => element("span", {}, line));
      const open = at < shown ? this.opener(row) : null;
      const tile = open ? action(open, ...spans) : element("div", { class: at < shown ? "" : "rest" }, ...spans);
      tile.title = lines.join("\n");
      for (const [side, pixels] of Object.entries(place)) tile.style.setProperty(side, `${pixels}px`);
      return tile;
    });
    byId("treemap").replaceChildren(...tiles);
  }
}
