// Sizes over time, with the allocation rate in a strip below. Each point is the highest value of its interval.

class TimelineChart {
  static SERIES = [
    {key: "live", label: "Live heap", ofHeap: true, filled: true},
    {key: "rss", label: "RSS"},
    {key: "rate", label: "Allocation rate", ofHeap: true, filled: true, unit: "/s"},
    {key: "jit", label: "JIT code"},
    {key: "images", label: "Loaded images"},
  ];
  static HEIGHT = 176;
  static LEFT = 76;

  constructor(canvas, legend) {
    Object.assign(this, {canvas, legend, hidden: new Set(["images"]), timeline: null, cursor: null});
    canvas.onmousemove = (event) => this.point(event);
    canvas.onmouseleave = () => {
      this.cursor = null;
      hideTooltip();
      this.draw();
    };
  }

  show(timeline, mark) {
    this.timeline = timeline?.live.length ? timeline : null;
    this.mark = mark;
    this.canvas.parentElement.hidden = !this.timeline;
    if (!this.timeline) return;
    this.count = timeline.live.length;
    this.present = TimelineChart.SERIES.filter(({key}) => timeline[key].some((value) => value > 0));
    this.legend.replaceChildren(...this.present.map((series) => this.toggle(series)));
    this.draw();
  }

  toggle({key, label}) {
    const flip = () => {
      if (!this.hidden.delete(key)) this.hidden.add(key);
      this.show(this.timeline, this.mark);
    };
    return button(!this.hidden.has(key), flip, swatch(`var(--${key})`), label);
  }

  x(index) {
    return TimelineChart.LEFT + (this.canvas.clientWidth - TimelineChart.LEFT) * index / this.count;
  }

  draw() {
    if (!this.timeline) return;
    const context = freshContext(this.canvas, TimelineChart.HEIGHT);
    context.font = "11px " + cssValue("sans");
    const shown = this.present.filter(({key}) => !this.hidden.has(key));
    const rates = shown.filter(({unit}) => unit);
    const bottom = TimelineChart.HEIGHT - 20;
    this.drawPlot(context, shown.filter(({unit}) => !unit), 6, rates.length ? bottom - 44 : bottom, 4);
    this.drawPlot(context, rates, bottom - 28, bottom, 1);
    this.drawTimes(context, bottom + 13);
    if (this.cursor !== null) context.fillRect(this.x(this.cursor + 0.5), 0, 1, bottom);
  }

  drawPlot(context, plotted, top, bottom, mostSteps) {
    if (!plotted.length) return;
    const highest = Math.max(1, ...plotted.map(({key}) => this.timeline[key].reduce((a, b) => Math.max(a, b), 0)));
    const step = 2 ** Math.ceil(Math.log2(highest / mostSteps));
    const limit = Math.ceil(highest / step) * step;
    const y = (value) => bottom - (bottom - top) * value / limit;
    context.textAlign = "right";
    for (let value = 0; value <= limit; value += step) {
      context.fillStyle = cssValue("line");
      context.fillRect(this.x(0), Math.round(y(value)), this.x(this.count), 1);
      context.fillStyle = cssValue("muted");
      const label = sizeText(value).replace(/\.0+ /, " ") + (plotted[0].unit ?? "");
      context.fillText(value ? label : "0", TimelineChart.LEFT - 8, y(value));
    }
    for (const series of [...plotted].reverse()) this.drawSeries(context, series, y);
  }

  drawSeries(context, {key, filled}, y) {
    const line = new Path2D();
    const area = new Path2D();
    this.timeline[key].forEach((value, index, values) => {
      if (value === null) return;  // not measured: a gap, not a zero
      const [left, right] = [this.x(index), this.x(index + 1)];
      line[(values[index - 1] ?? null) === null ? "moveTo" : "lineTo"](left, y(value));
      line.lineTo(right, y(value));
      area.rect(left, y(value), right - left, y(0) - y(value));
    });
    context.strokeStyle = context.fillStyle = cssValue(key);
    context.lineWidth = 1.5;
    context.lineJoin = "round";
    context.stroke(line);
    context.globalAlpha = 0.15;
    if (filled) context.fill(area);
    context.globalAlpha = 1;
  }

  drawTimes(context, y) {
    const {interval} = this.timeline;
    const span = interval * this.count;
    const steps = [0.002, 0.01, 0.02, 0.05, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 900, 1800, 3600, 10800, 43200];
    const least = span * 90 / this.canvas.clientWidth;
    const step = steps.find((seconds) => seconds >= least) ?? Math.ceil(least / 86400) * 86400;
    const [scale, unit] = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]].find(([size]) => step >= size) ?? [1, "s"];
    context.textAlign = "center";
    context.fillStyle = cssValue("muted");
    for (let tick = 0; tick * step < span * 0.98; tick++) {
      context.fillText(`${Number((tick * step / scale).toFixed(3))} ${unit}`, this.x(tick * step / interval), y);
    }
  }

  point(event) {
    const index = Math.floor((event.offsetX - this.x(0)) / (this.x(1) - this.x(0)));
    this.cursor = Math.max(0, Math.min(index, this.count - 1));
    const time = new Date(Date.parse(this.timeline.start) + 1000 * this.timeline.interval * this.cursor);
    const lines = this.present.map(({key, label, ofHeap, unit}) => {
      const value = this.timeline[key][this.cursor];
      return `${label}: ${value === null ? "unknown" : (ofHeap ? this.mark : "") + sizeText(value) + (unit ?? "")}`;
    });
    showTooltip(event, [time.toISOString().replace("T", " ").replace("Z", " UTC"), ...lines]);
    this.draw();
  }
}
