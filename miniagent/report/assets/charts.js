// Charts have turns along the bottom and tokens up the side. A series is one path, however many turns it has.

const PARTS = ["system", "tools", "user", "assistant", "results", "template"];
const serverSize = (turn) => turn.usage?.prompt_tokens ?? null;
const sizeOf = (turn) => serverSize(turn) ?? turn.local;
const unlogged = (run, turn) => (run.imported ? Math.max(0, sizeOf(turn) - turn.local) : 0);

function roundStep(span, most) {
  const rough = Math.max(1, span / most);
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
}

const brief = (value) => (value >= 1e6 ? `${value / 1e6}M` : value >= 1000 ? `${value / 1000}k` : `${value}`);

const resized = new ResizeObserver((entries) =>
  requestAnimationFrame(() => entries.forEach(({ target }) => target.redraw())),
);

/** `draw` is given the scales, at first and whenever the width changes. It returns [under, over] the grid. */
function chart({ label, height, turns, top, gutter = 0, unit = "tokens" }, draw) {
  const box = el("div.chart", { "aria-label": label });
  box.style.height = `${height}px`;
  box.redraw = () => {
    const width = box.clientWidth;
    if (!box.isConnected) resized.unobserve(box);
    if (!width || width === box.scales?.width) return;
    const outside = gutter > 0 && width > 4 * gutter;
    const [left, right, head, foot] = [38, width - (outside ? gutter : 8), 20, height - 22];
    const ceiling = Math.max(1, top) * 1.04;
    const band = (right - left) / turns;
    const x = (turn) => +(left + (turn - 0.5) * band).toFixed(2);
    const y = (tokens) => +(foot - (tokens / ceiling) * (foot - head)).toFixed(2);
    box.scales = { width, left, right, head, foot, band, ceiling, outside, x, y };
    const axes = [shape("text.end", { x: left - 6, y: height - 5 }, "turn"), shape("text", { x: 0, y: 9 }, unit)];
    for (let at = 0, step = roundStep(ceiling, height / 34); at <= ceiling; at += step) {
      axes.push(shape("line.grid", { x1: left, x2: right, y1: y(at), y2: y(at) }));
      axes.push(shape("text.end", { x: left - 6, y: y(at) + 4 }, brief(at)));
    }
    const step = roundStep(turns, (right - left) / (turns > 99 ? 60 : 30));
    for (let at = step; at <= turns; at += step) {
      axes.push(shape("text.middle", { x: x(at), y: height - 5 }, `${at}`));
    }
    const [under, over] = draw(box.scales);
    fill(box, shape("svg", { width, height, role: "img", "aria-label": label }, under, axes, over));
  };
  box.turnAt = (event) => {
    const { left, band } = box.scales;
    return Math.ceil((event.clientX - box.getBoundingClientRect().left - left) / band);
  };
  resized.observe(box);
  return box;
}

function curve(kind, values, { x, y }) {
  const points = values.flatMap((value, at) => (value == null ? [] : `${x(at + 1)} ${y(value)}`));
  return points.length > 0 && shape(`path.curve${kind}`, { d: `M${points.join("L")}h0` });
}

const levelText = ({ name, tokens }) => `${name} ${figure(tokens)}`;
const gutterFor = (lines, top) =>
  highest(lines.map((line) => (line.tokens > 0 && line.tokens <= top ? 10 + 6.2 * levelText(line).length : 0)));

/** Labelled levels, lowest first. Labels that would collide are moved up. */
function levels(lines, { left, right, ceiling, outside, y }) {
  let free = Infinity;
  return lines
    .filter((line) => line.tokens > 0 && line.tokens <= ceiling)
    .map(({ name, tokens }) => {
      const limit = ["budget", "window"].includes(name) ? ".limit" : "";
      const at = Math.min(y(tokens) + (outside ? 4 : -4), free);
      free = at - 12;
      return [
        shape(`line.level${limit}`, { x1: left, x2: right, y1: y(tokens), y2: y(tokens) }),
        shape("text.label", { x: outside ? right + 8 : left + 4, y: at }, levelText({ name, tokens })),
      ];
    });
}

const triangle = (x, y, size) => `M${x - size} ${y - size * 1.6}h${2 * size}L${x} ${y}z`;

/** The highest level worth showing. A window far above the bars would flatten them. */
function topOf(run) {
  const peak = highest(run.turns.map((turn) => Math.max(turn.local, sizeOf(turn))));
  return highest([peak, ...run.lines.map((line) => (line.tokens <= (line.name === "window" ? 1.3 : 3) * peak ? line.tokens : 0))]);
}

/** `sizeOfPart` is given a turn, and the place of a name in `names`. */
function stackedBars(run, { x, y, band }, names, sizeOfPart) {
  const touching = band < 4;
  const half = (touching ? band : Math.min(band * 0.72, 56)) / 2;
  const floors = run.turns.map(() => 0);
  return names.map((name, part) => {
    const boxes = run.turns.map((turn, at) => {
      const floor = floors[at];
      floors[at] += sizeOfPart(turn, part);
      // Bars that touch share an edge exactly, or a seam would show between them.
      const [from, to] = touching ? [x(at + 0.5), x(at + 1.5)] : [x(at + 1) - half, x(at + 1) + half];
      return floors[at] > floor ? `M${from} ${y(floor)}V${y(floors[at])}H${to}V${y(floor)}z` : "";
    });
    return shape(`path.bars.${name}`, { d: boxes.join("") });
  });
}

/** A bar a turn. `box.point(turn, reading)` shades the chosen turn, and underlines the one that is being read. */
function contextChart(run, options) {
  let [chosen, read] = [0, 0];
  const [shade, cursor, needle] = [shape("rect.band"), shape("rect.cursor"), shape("line.needle")];
  const label = `Tokens in each request of ${run.name}`;
  const top = options.top ?? topOf(run);
  const gutter = gutterFor(run.lines, top);
  const box = chart({ label, turns: run.turns.length, top, gutter, ...options }, (scales) => {
    const { x, y, band, head } = scales;
    const usage = run.turns.map(serverSize);
    const dots = usage.map((size, at) => size && band >= 8 && shape("circle.dot", { cx: x(at + 1), cy: y(size), r: 3.5 }));
    const compacted = new Set(run.compactions.map((made) => Math.min(made.turn, run.turns.length + 0.5)));
    const marks = [...compacted].map((turn) => triangle(x(turn), head - 3, band < 4 && compacted.size > 40 ? 2.5 : 5));
    box.point(chosen, read);
    const bars = stackedBars(run, scales, [...PARTS, "unlogged"], (turn, part) => turn.parts[part] ?? unlogged(run, turn));
    const over = [bars, levels(run.lines, scales), band < 8 && curve(".usage", usage, scales)];
    return [shade, [over, dots, shape("path.mark", { d: marks.join("") }), cursor, needle]];
  });
  box.point = (turn, reading = turn) => {
    [chosen, read] = [turn, reading];
    if (!box.scales || !turn) return;
    const { x, band, head, foot } = box.scales;
    const width = Math.max(3, Math.min(band, 76));
    const set = (node, values) => Object.entries(values).forEach((pair) => node.setAttribute(...pair));
    set(shade, { x: x(turn) - width / 2, width, y: head - 16, height: foot - head + 16, rx: 3 });
    set(cursor, { x: x(reading) - width / 2, width, y: foot + 1, height: 3 });
    set(needle, { x1: x(turn), x2: x(turn), y1: band < 8 ? head : foot, y2: foot });
  };
  return box;
}

function contextLegend(...runs) {
  const any = (test) => runs.some((run) => run.turns.some((turn) => test(run, turn)));
  return el(
    "div.row.legend",
    PARTS.map((name) => key(name, name)),
    any(unlogged) && key("unlogged", "not in the log"),
    any((_, turn) => turn.usage) && key("usage", "server usage"),
    runs.some((run) => run.compactions.length) && key("mark", "compaction"),
  );
}
