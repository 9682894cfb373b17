// Sizes over time, with the allocation rate in a strip below. Each point is the highest value of its interval; the
// dots at the right are the figures of the snapshot itself.

/** @typedef {{key: SeriesKey, label: string, ofHeap?: boolean, unit?: string}} Series */

/** @type {Series[]} */
const SERIES = [
    {key: 'live', label: 'Live heap', ofHeap: true},
    {key: 'rss', label: 'RSS'},
    {key: 'rate', label: 'Allocation rate', ofHeap: true, unit: '/s'},
    {key: 'jit', label: 'JIT code'},
    {key: 'images', label: 'Loaded images'},
];
const CHART_HEIGHT = 176;
const CHART_LEFT = 76;
const CHART_RIGHT = 16;
const TIME_STEPS = [0.002, 0.01, 0.02, 0.05, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 900, 1800, 3600, 10800, 43200];
/** @type {[seconds: number, name: string][]} */
const TIME_UNITS = [[86400, 'd'], [3600, 'h'], [60, 'min']];
const hiddenSeries = new Set(['images']);

/** The chart of one process. It replaces the previous chart on the canvas. */
class TimelineChart {
    /**
     * @param {Timeline} timeline
     * @param {string} mark of the heap's estimates
     */
    constructor(timeline, mark) {
        this.canvas = /** @type {HTMLCanvasElement} */ (byId('timeline'));
        this.timeline = timeline;
        this.mark = mark;
        this.count = timeline.live.length;
        this.lastIndex = Object.keys(timeline.last).length ? this.count : this.count - 1;
        /** @type {number | null} */
        this.cursor = null;  // an interval, or `count` for the snapshot
        this.present = SERIES.filter(({key}) => timeline[key].some(Boolean));
        byId('series').replaceChildren(...this.present.map((series) => this.toggle(series)));
        this.canvas.onmousemove = ({offsetX}) =>
            this.point(Math.floor((offsetX - this.x(0)) / (this.x(1) - this.x(0))));
        this.canvas.onmouseleave = this.canvas.onblur = () => this.leave();
        this.canvas.onkeydown = (event) => this.handleKey(event);
    }

    /** @param {Series} series */
    toggle({key, label}) {
        const node = button(() => {
            if (!hiddenSeries.delete(key)) hiddenSeries.add(key);
            node.ariaPressed = String(!hiddenSeries.has(key));
            this.draw();
        }, swatch(`var(--${key})`), label);
        node.ariaPressed = String(!hiddenSeries.has(key));
        return node;
    }

    /** @param {number} index */
    x(index) { return CHART_LEFT + (this.canvas.clientWidth - CHART_LEFT - CHART_RIGHT) * index / this.count; }

    /** @param {number} index */
    middle(index) { return index < this.count ? this.x(index + 0.5) : this.x(index) + CHART_RIGHT / 2; }

    draw() {
        const context = freshContext(this.canvas, CHART_HEIGHT);
        context.font = '11px ' + cssValue('sans');
        const shown = this.present.filter(({key}) => !hiddenSeries.has(key));
        const rates = shown.filter(({unit}) => unit);
        const bottom = CHART_HEIGHT - 20;
        this.drawPlot(context, shown.filter(({unit}) => !unit), 6, rates.length ? bottom - 44 : bottom, 4);
        this.drawPlot(context, rates, bottom - 28, bottom, 1);
        this.drawTimes(context, bottom + 13);
        if (this.cursor !== null) context.fillRect(this.middle(this.cursor), 0, 1, bottom);
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Series[]} plotted
     * @param {number} top
     * @param {number} bottom
     * @param {number} mostSteps
     */
    drawPlot(context, plotted, top, bottom, mostSteps) {
        if (!plotted.length) return;
        const values = plotted.flatMap(({key}) => [...this.timeline[key], this.timeline.last[key]]).map((v) => v ?? 0);
        const highest = values.reduce((a, b) => Math.max(a, b), 1);
        const step = 2 ** Math.ceil(Math.log2(highest / mostSteps));
        const limit = Math.ceil(highest / step) * step;
        /** @param {number} value */
        const y = (value) => bottom - (bottom - top) * value / limit;
        context.textAlign = 'right';
        for (let value = 0; value <= limit; value += step) {
            context.fillStyle = cssValue('line');
            context.fillRect(this.x(0), Math.round(y(value)), this.x(this.count) - this.x(0), 1);
            context.fillStyle = cssValue('muted');
            const label = sizeText(value).replace(/\.0+ /, ' ') + (plotted[0].unit ?? '');
            context.fillText(value ? label : '0', CHART_LEFT - 8, y(value));
        }
        for (const series of [...plotted].reverse()) this.drawSeries(context, series, y);
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Series} series
     * @param {(value: number) => number} y
     */
    drawSeries(context, {key, ofHeap}, y) {
        const [line, area, dot] = [new Path2D(), new Path2D(), new Path2D()];
        this.timeline[key].forEach((value, index, values) => {
            if (value === null) return;  // not measured: a gap, not a zero
            const [left, right] = [this.x(index), this.x(index + 1)];
            line[(values[index - 1] ?? null) === null ? 'moveTo' : 'lineTo'](left, y(value));
            line.lineTo(right, y(value));
            area.rect(left, y(value), right - left, y(0) - y(value));
        });
        const last = this.timeline.last[key];
        if (last !== undefined) dot.arc(this.middle(this.count), y(last), 3, 0, 2 * Math.PI);
        context.strokeStyle = context.fillStyle = cssValue(key);
        context.lineWidth = 1.5;
        context.lineJoin = 'round';
        context.stroke(line);
        context.fill(dot);
        context.globalAlpha = 0.15;
        if (ofHeap) context.fill(area);
        context.globalAlpha = 1;
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {number} y
     */
    drawTimes(context, y) {
        const {interval} = this.timeline;
        const span = interval * this.count;
        const least = span * 90 / this.canvas.clientWidth;
        const step = TIME_STEPS.find((seconds) => seconds >= least) ?? Math.ceil(least / 86400) * 86400;
        const [scale, unit] = TIME_UNITS.find(([size]) => step >= size) ?? [1, 's'];
        context.textAlign = 'center';
        context.fillStyle = cssValue('muted');
        for (let tick = 0; tick * step < span * 0.98; tick++) {
            context.fillText(`${Number((tick * step / scale).toFixed(3))} ${unit}`, this.x(tick * step / interval), y);
        }
    }

    /** @param {number} index */
    lines(index) {
        const {start, interval, last} = this.timeline;
        const isLast = index === this.count;
        const time = new Date(Date.parse(start) + 1000 * interval * index).toISOString().replace('T', ' ');
        const title = `Highest in the ${Number(interval.toPrecision(3))} s from ${time.replace('Z', ' UTC')}`;
        const lines = this.present.filter(({key}) => !isLast || key in last).map(({key, label, ofHeap, unit}) => {
            const value = (isLast ? last[key] : this.timeline[key][index]) ?? null;
            return `${label}: ${
                value === null ? 'unknown' : (ofHeap ? this.mark : '') + sizeText(value) + (unit ?? '')}`;
        });
        return [isLast ? 'At the end' : title, ...lines];
    }

    /** @param {number} index */
    point(index) {
        this.cursor = Math.max(0, Math.min(index, this.lastIndex));
        showTooltip(this.canvas, this.middle(this.cursor), CHART_HEIGHT - 20, this.lines(this.cursor));
        this.draw();
    }

    leave() {
        this.cursor = null;
        hideTooltip();
        this.draw();
    }

    /** @param {KeyboardEvent} event */
    handleKey(event) {
        /** @type {Record<string, number>} */
        const targets = {
            ArrowLeft: (this.cursor ?? Infinity) - 1,
            ArrowRight: (this.cursor ?? -1) + 1,
            Home: 0,
            End: this.lastIndex,
        };
        if (!(event.key in targets) || event.altKey || event.ctrlKey || event.metaKey) return;
        event.preventDefault();
        this.point(targets[event.key]);
    }
}
