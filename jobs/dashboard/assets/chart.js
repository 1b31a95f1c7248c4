// Draws the charts that src/chart.rs describes. A point is [seconds, [value, low, high], text].

const DAY_S = 86_400;
// uPlot's NULL_EXPAND: a gap stays whole, though another trace has points inside it.
const WIDEN_GAPS = 2;
// Each line's colour, width and dashes.
const LINES = { line: ["water", 2], forecast: ["water", 2, [5, 4]], capacity: ["muted", 1], refill: ["limit", 1.5, [8, 5]] };
// Each bar's colour, and which third of its day it stands in.
const BARS = { rain: ["water", -1], "rain-ahead": ["extremes", -1], irrigation: ["well", 0], unlogged: ["stale", 1] };
const darkScheme = matchMedia("(prefers-color-scheme: dark)");

/** The lowest and highest of the axis: all that is trusted, the limits, and any range that it must cover. */
function extent({ traces, limits }, [bottom = Infinity, top = -Infinity]) {
  const trusted = traces.filter((trace) => trace.style !== "doubtful");
  const numbers = (trusted.length ? trusted : traces)
    .flatMap((trace) => trace.points.flatMap((point) => point[1]))
    .filter((number) => number !== null)
    .concat(limits.map((limit) => limit.value));
  const least = numbers.reduce((a, b) => Math.min(a, b));
  const most = numbers.reduce((a, b) => Math.max(a, b));
  if (traces.some((trace) => trace.style in BARS)) return [0, most * 1.1];
  const margin = Math.max(most - least, Math.abs(most) / 5, 1e-3) * 0.12;
  return [Math.min(bottom, least >= 0 ? Math.max(0, least - margin) : least - margin), Math.max(top, most + margin)];
}

/** Moves each point of a trace of dates to the start of that day in the viewer's zone, which the axis shows. */
function inViewersZone(spec) {
  // One that came with a time of day, as a scene does, is in its place already.
  const local = ([seconds, ...rest]) => [seconds % DAY_S ? seconds : localDay(new Date(seconds * 1000)) / 1000, ...rest];
  const moved = (trace) => ({ ...trace, points: trace.points.map(local).sort((a, b) => a[0] - b[0]) });
  const traces = spec.traces.map((trace) => (trace.dated ? moved(trace) : trace));
  const ends = traces.filter((trace) => trace.dated).flatMap(({ points }) => [points[0][0], points.at(-1)[0]]);
  return { ...spec, traces, span: [Math.min(spec.span[0], ...ends), Math.max(spec.span[1], ...ends)] };
}

function timeTicks(_, ticks, __, ___, step) {
  return ticks.map((seconds) => {
    const date = new Date(seconds * 1000);
    const isMidnight = date.getHours() + date.getMinutes() + date.getSeconds() === 0;
    if (step >= 28 * DAY_S) return formatted(date, { month: "short", year: "numeric" });
    if (step >= DAY_S || isMidnight) return formatted(date, DAY_PARTS);
    return formatted(date, { ...CLOCK_PARTS, second: step < 60 ? "2-digit" : undefined });
  });
}

class HistoryChart extends Figure {
  #plot;
  #spec;
  #zoom;
  #resizes;
  #readout = element("div", "tip readout");
  #restyle = () => this.#paint();

  draw(spec) {
    if (!this.#resizes) this.#start();
    this.#spec = inViewersZone(spec);
    this.#paint();
  }

  #paint() {
    const spec = this.#spec;
    const cursor = this.#plot?.cursor;
    this.#plot?.destroy();
    const style = getComputedStyle(this);
    const ink = (name) => style.getPropertyValue(`--${name}`);
    const axis = { stroke: ink("muted"), font: `12px ${style.fontFamily}`, ticks: { show: false } };

    // Three series for each trace: its value, and its low and high.
    const tables = spec.traces.map(({ points }) => [
      points.map((point) => point[0]),
      ...[0, 1, 2].map((part) => points.map((point) => point[1][part])),
    ]);
    const unseen = { width: 0, points: { show: false } };
    const unjoined = { ...unseen, paths: () => null };
    const series = spec.traces.flatMap(({ style }) => {
      const [colour, width, dash] = LINES[style] ?? [];
      if (colour) return [{ ...unseen, stroke: ink(colour), width, dash: dash?.map((px) => px * uPlot.pxRatio) }, unseen, unseen];
      // With an edge, so that a spike in one bin still shows.
      const edge = { ...unseen, stroke: ink("extremes"), width: 1 };
      return style === "extremes" ? [unjoined, edge, edge] : [unjoined, unjoined, unjoined];
    });
    const bands = spec.traces.flatMap(({ style }, index) => {
      const fill = { line: ink("band"), forecast: ink("band"), extremes: ink("extremes") }[style];
      return fill ? [{ series: [3 * index + 3, 3 * index + 2], fill }] : [];
    });

    const range = extent(spec, JSON.parse(this.closest("[data-axis]")?.dataset.axis ?? "[]"));
    const options = {
      width: this.clientWidth,
      height: this.clientHeight,
      padding: [8, 20, 0, 0],
      legend: { show: false },
      cursor: {
        y: false,
        points: { show: false },
        drag: { setScale: false },
        bind: { dblclick: () => () => this.#zoomTo(null) },
      },
      scales: { x: { range: () => this.#zoom ?? spec.span }, y: { range } },
      axes: [
        { ...axis, grid: { show: false }, size: 28, space: 76, values: timeTicks },
        { ...axis, grid: { stroke: ink("rule"), width: 1 }, size: range[1] > 9999 ? 64 : 42, space: 34 },
      ],
      series: [{}, ...series],
      bands,
      hooks: {
        draw: [(plot) => annotate(plot, spec, ink, style.fontFamily)],
        setCursor: [(plot) => this.#read(plot)],
        setSelect: [
          (plot) => {
            const { left, width } = plot.select;
            if (width > 8) this.#zoomTo([left, left + width].map((x) => plot.posToVal(x, "x")));
          },
        ],
      },
    };
    const gaps = tables.map((table) => table.map(() => WIDEN_GAPS));
    this.#plot = new uPlot(options, uPlot.join(tables, gaps), this);
    this.#plot.over.append(this.#readout);
    if (cursor?.left >= 0) queueMicrotask(() => this.#plot.setCursor({ left: cursor.left, top: 0 }));
  }

  #start() {
    Object.assign(this.#readout, { role: "status", hidden: true });
    this.#resizes = new ResizeObserver(() => this.#plot.setSize({ width: this.clientWidth, height: this.clientHeight }));
    this.#resizes.observe(this);
    darkScheme.addEventListener("change", this.#restyle);
    this.addEventListener("blur", () => this.#plot.setCursor({ left: -10, top: -10 }));
    this.addEventListener("keydown", (event) => {
      const plot = this.#plot;
      if (event.key === "Escape") return this.#zoomTo(null);
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (!step) return;
      event.preventDefault();
      const stops = plot.data[0].map((seconds) => plot.valToPos(seconds, "x"));
      const seen = stops.filter((x) => x >= 0 && x <= plot.over.clientWidth + 1);
      const from = plot.cursor.left < 0 ? Infinity : plot.cursor.left;
      const left = step < 0 ? seen.findLast((x) => x < from - 0.01) : (seen.find((x) => x > from + 0.01) ?? seen.at(-1));
      if (left !== undefined) plot.setCursor({ left, top: 0 });
    });
  }

  #zoomTo(span) {
    this.#zoom = span;
    setTimeout(this.#restyle);
  }

  /** Says what each trace holds near the cursor. */
  #read(plot) {
    const { left } = plot.cursor;
    const away = (point) => Math.abs(plot.valToPos(point[0], "x") - left);
    const near = this.#spec.traces
      .map(({ label, dated, points }) => ({ label, dated, point: points.reduce((a, b) => (away(b) < away(a) ? b : a)) }))
      .filter(({ point }) => left >= 0 && point[2] && away(point) < 24)
      .sort((a, b) => away(a.point) - away(b.point));
    this.#readout.hidden = near.length === 0;
    if (!near.length) return;
    const [seconds] = near[0].point;
    const date = new Date(seconds * 1000);
    const when = near[0].dated ? formatted(date, { dateStyle: "medium" }) : clock(date);
    const lines = near.filter(({ point }) => point[0] === seconds).map(({ label, point }) => `${label}: ${point[2]}`);
    this.#readout.replaceChildren(...[when, ...lines].map((line) => element("div", "", line)));
    this.#readout.classList.toggle("left", left > plot.over.clientWidth / 2);
  }

  dispose() {
    darkScheme.removeEventListener("change", this.#restyle);
    this.#resizes?.disconnect();
    this.#plot?.destroy();
  }
}

/** Adds what uPlot has no series for: alerts' spans, limits, bars and single points. */
function annotate(plot, spec, ink, fontFamily) {
  const { ctx, bbox } = plot;
  const px = uPlot.pxRatio;
  const x = (seconds) => plot.valToPos(seconds, "x", true);
  const y = (value) => Math.min(Math.max(plot.valToPos(value, "y", true), bbox.top), bbox.top + bbox.height);
  const stroke = (...places) => {
    ctx.beginPath();
    places.forEach((place) => ctx.lineTo(...place));
    ctx.stroke();
  };
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left - 6 * px, 0, bbox.width + 12 * px, bbox.top + bbox.height + 6 * px);
  ctx.clip();

  ctx.fillStyle = ink("episode");
  ctx.beginPath();
  for (const [from, to] of spec.episodes) ctx.rect(x(from), bbox.top, Math.max(x(to) - x(from), 2 * px), bbox.height);
  ctx.fill();

  Object.assign(ctx, { font: `600 ${12 * px}px ${fontFamily}`, textAlign: "center", textBaseline: "top" });
  Object.assign(ctx, { lineWidth: 1.5 * px, strokeStyle: ink("limit"), fillStyle: ink("limit") });
  ctx.setLineDash([6 * px, 4 * px]);
  for (const { value, label } of spec.limits) {
    stroke([bbox.left, y(value)], [bbox.left + bbox.width, y(value)]);
    const hasRoomBelow = y(value) + 18 * px < bbox.top + bbox.height;
    ctx.fillText(label, bbox.left + bbox.width / 2, y(value) + (hasRoomBelow ? 5 : -16) * px);
  }
  ctx.setLineDash([]);

  for (const { style, points } of spec.traces) {
    ctx.strokeStyle = ctx.fillStyle = ink((LINES[style] ?? BARS[style])?.[0] ?? { lab: "text", mapped: "well", doubtful: "muted" }[style] ?? "water");
    points.forEach(([seconds, [value, low, high]], index) => {
      const isAlone = [index - 1, index + 1].every((other) => (points[other]?.[1][0] ?? null) === null);
      if (value === null || (style in LINES && !isAlone)) return;
      const [left, top, r] = [x(seconds), y(value), 4 * px];
      if (style in BARS) {
        const width = Math.max((x(seconds + DAY_S) - left) / 3, 2 * px);
        return ctx.fillRect(left + (BARS[style][1] - 0.5) * width, top, width, y(0) - top);
      }
      if (style === "doubtful") {
        stroke([left - r, top - r], [left + r, top + r]);
        return stroke([left - r, top + r], [left + r, top - r]);
      }
      if (low !== null && high !== null) stroke([left, y(low)], [left, y(high)]);
      ctx.beginPath();
      if (style === "lab") [[-1, 0], [0, 1], [1, 0], [0, -1]].forEach(([dx, dy]) => ctx.lineTo(left + 1.5 * r * dx, top + 1.5 * r * dy));
      else if (style === "mapped") ctx.rect(left - r, top - r, 2 * r, 2 * r);
      else ctx.arc(left, top, r, 0, 2 * Math.PI);
      ctx.fill();
    });
  }
  ctx.restore();
}

customElements.define("history-chart", HistoryChart);
