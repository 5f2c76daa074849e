/* exported histogram, curve, pressure, course, treemap */

const PLOT = { left: 56, top: 8, bottom: 20, right: 8, height: 130 };

/**
 * Axes, and the functions that place a value on them.
 * @param {string} label
 * @param {number} width
 * @param {[number, string][]} across Each tick with its text. The last is the axis's end.
 * @param {[number, string][]} up The same for the other axis.
 */
function frame(label, width, across, up) {
  const [right, bottom] = [width - PLOT.right, PLOT.height - PLOT.bottom];
  /** @param {number} value */
  const x = (value) => PLOT.left + ((right - PLOT.left) * value) / across[across.length - 1][0];
  /** @param {number} value */
  const y = (value) => bottom - ((bottom - PLOT.top) * value) / up[up.length - 1][0];
  /** @param {number} value */
  const anchor = (value) => (x(value) === PLOT.left ? "start" : value === across[across.length - 1][0] ? "end" : "middle");
  const svg = graphic("svg", { viewBox: `0 0 ${width} ${PLOT.height}`, role: "img", "aria-label": label });
  for (const [value, text] of up) {
    svg.append(graphic("line", { class: "rule", x1: PLOT.left, x2: right, y1: y(value), y2: y(value) }));
    svg.append(graphic("text", { x: PLOT.left - 5, y: y(value) + 4, "text-anchor": "end" }, text));
  }
  for (const [value, text] of across) {
    svg.append(graphic("text", { x: x(value), y: PLOT.height - 4, "text-anchor": anchor(value) }, text));
  }
  return { svg, x, y };
}

/**
 * Each bin holds its upper end, since that is where the hardware's steps end.
 * @param {string} label
 * @param {(number | null)[]} values
 * @param {number} end
 * @param {number} bins
 * @param {string} unit
 * @param {number} width
 */
function histogram(label, values, end, bins, unit, width) {
  const step = end / bins;
  const counts = new Array(bins).fill(0);
  for (const value of values) {
    if (value !== null) counts[Math.min(bins, Math.max(1, Math.ceil(value / step - 0.01))) - 1] += 1;
  }
  const most = Math.max(1, ...counts);
  /** @type {[number, string][]} */
  const ticks = [0, 1, 2, 3, 4].map((quarter) => [(end * quarter) / 4, `${(end * quarter) / 4}${unit}`]);
  const { svg, x, y } = frame(label, width, ticks, [[0, "0"], [most, count(most)]]);
  counts.forEach((kernels, bin) => {
    const height = kernels && Math.max(1, y(0) - y(kernels));
    const box = { class: "bar", x: x(bin * step) + 1, y: y(0) - height, width: x(step) - x(0) - 2, height };
    const tip = `up to ${(bin + 1) * step}${unit}: ${count(kernels)} kernels`;
    svg.append(graphic("rect", box, graphic("title", {}, tip)));
  });
  return svg;
}

/**
 * @param {string} label
 * @param {number[]} steps Pairs: the end of a step, and its resident warps.
 * @param {number} maxWarps
 * @param {[number, number]} here The kernel's own value, and its share of the warps.
 */
function curve(label, steps, maxWarps, [value, share]) {
  const end = steps[steps.length - 2];
  /** @type {[number, string][]} */
  const ticks = [0, Math.round(end / 2), end].map((tick) => [tick, count(tick)]);
  const { svg, x, y } = frame(label, 320, ticks, [[0, "0%"], [0.5, "50%"], [1, "100%"]]);
  let path = `M${x(0)} ${y(steps[1] / maxWarps)}`;
  for (let at = 0; at < steps.length; at += 2) path += `V${y(steps[at + 1] / maxWarps)}H${x(steps[at])}`;
  svg.append(graphic("path", { class: "curve", d: path }));
  svg.append(graphic("circle", { class: "here", r: 4, cx: x(Math.min(value, end)), cy: y(share) }));
  return element("figure", {}, element("figcaption", {}, label), svg);
}

/**
 * Live registers along the code.
 * @param {number[]} live Fours: an offset, the live registers, the loop depth, the spill instructions.
 * @param {number} registers How many the kernel has.
 * @param {number} width
 */
function pressure(live, registers, width) {
  /** @type {Record<"offset" | "value" | "depth" | "spills", number>[]} */
  const points = [];
  for (let at = 0; at < live.length; at += 4) {
    points.push({ offset: live[at], value: live[at + 1], depth: live[at + 2], spills: live[at + 3] });
  }
  const end = Math.max(16, points[points.length - 1].offset);
  const peak = Math.max(...points.map((point) => point.value));
  const top = Math.max(registers, peak, 1);
  const label = `Live registers along the code: at most ${peak}, of ${registers} (dashed). Loops are shaded, darker when nested; spills are red marks`;
  const { svg, x, y } = frame(label, width, [[0, "0x0"], [end, `0x${end.toString(16)}`]], [[0, "0"], [top, count(top)]]);
  points.forEach(({ offset, depth, spills }, at) => {
    const [from, to] = [points[at - 1], points[at + 1]].map((next) => x((offset + (next?.offset ?? offset)) / 2));
    const span = { x: from, width: Math.max(1, to - from) };
    if (depth) svg.append(graphic("rect", { class: "loop", ...span, y: y(top), height: y(0) - y(top), opacity: Math.min(0.6, 0.16 * depth) }));
    const tip = graphic("title", {}, `${spills} spill instructions near 0x${offset.toString(16)}`);
    if (spills) svg.append(graphic("rect", { class: "spill", ...span, y: y(0) - 8, height: 8 }, tip));
  });
  svg.append(graphic("line", { class: "limit", x1: x(0), x2: x(end), y1: y(registers), y2: y(registers) }));
  svg.append(graphic("path", { class: "curve", d: `M${points.map((point) => `${x(point.offset)} ${y(point.value)}`).join("L")}` }));
  return element("figure", { id: "pressure" }, element("figcaption", {}, label), svg);
}

/**
 * One figure over many builds. The line has a gap where a build does not state it.
 * @param {string} title
 * @param {string[]} labels
 * @param {Cell[]} points
 */
function course(title, labels, points) {
  const highest = points.reduce((best, point) => ((point.rank ?? -1) > (best.rank ?? -1) ? point : best));
  const last = points.length - 1;
  /** @param {string} label */
  const short = (label) => (label.length > 16 ? `${label.slice(0, 7)}…${label.slice(-8)}` : label);
  const caption = `${title}: ${points[0].text} → ${points[last].text}`;
  const { svg, x, y } = frame(
    caption,
    340,
    [[last || 1, ""]],
    [[0, "0"], [highest.rank || 1, highest.rank ? highest.text.replace(/ \(.*/, "") : ""]],
  );
  svg.setAttribute("viewBox", `0 0 340 ${PLOT.height + 50}`);
  // Slanted labels need 12 pixels each. Of more points, the table below has every one.
  const stride = Math.ceil(points.length / 24);
  labels.forEach((label, at) => {
    const transform = `translate(${x(at) + 3} ${y(0) + 11}) rotate(-45)`;
    if ((last - at) % stride === 0) svg.append(graphic("text", { class: "tick", transform, "text-anchor": "end" }, short(label)));
  });
  const steps = points.map(({ rank }, at) => (rank === null ? "" : `${(points[at - 1]?.rank ?? null) === null ? "M" : "L"}${x(at)} ${y(rank)}`));
  svg.append(graphic("path", { class: "curve", d: steps.join("") }));
  points.forEach(({ rank, text }, at) => {
    const tip = graphic("title", {}, `${labels[at]}: ${text}`);
    if (rank !== null) svg.append(graphic("circle", { class: "point", r: last > 40 ? 1.5 : 3.5, cx: x(at), cy: y(rank) }, tip));
  });
  return element("figure", {}, element("figcaption", {}, caption), svg);
}

/**
 * Halves the weights across the longer side, again and again. Tiles are kept wide, for their labels.
 * @typedef {{ left: number, top: number, width: number, height: number }} Box
 * @param {number[]} weights
 * @param {Box} box
 * @returns {Box[]}
 */
function treemap(weights, box) {
  if (weights.length <= 1) return weights.map(() => box);
  const total = weights.reduce((sum, weight) => sum + weight);
  let [cut, weight] = [1, weights[0]];
  while (cut < weights.length - 1 && weight + weights[cut] / 2 < total / 2) weight += weights[cut++];
  const [start, extent] = box.width > box.height * 2.5 ? /** @type {const} */ (["left", "width"]) : /** @type {const} */ (["top", "height"]);
  const taken = (box[extent] * weight) / total;
  return [
    ...treemap(weights.slice(0, cut), { ...box, [extent]: taken }),
    ...treemap(weights.slice(cut), { ...box, [start]: box[start] + taken, [extent]: box[extent] - taken }),
  ];
}
