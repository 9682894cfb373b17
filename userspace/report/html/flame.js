// Draws a CallTree from the top down. A click or Enter zooms, and the arrow keys move among the frames.

const ROW_HEIGHT = 22;
const MAX_ROWS = 300;     // browsers limit the height of a canvas; zooming shows what is deeper
const MAX_ANCESTORS = 8;  // rows above the zoomed frame
const INK = '#1b2230';    // frames are light in both colour schemes
const CODE_KINDS = [
    {label: 'kernel', pattern: /^\[kernel\]$/, hue: 275, saturation: 55},
    {label: 'JIT code', pattern: /^\[jit\]$/, hue: 150, saturation: 45},
    {label: 'libraries', pattern: /\.so(\.|$)/, hue: 212, saturation: 62},
    {label: 'program', pattern: /./, hue: 24, saturation: 92},
    {label: 'other', pattern: /^/, hue: 190, saturation: 25},
];

/** @typedef {{node: CallNode, row: number, x: number, width: number, folded?: number}} Box */

/** @param {FrameId} frame */
const codeKind = (frame) => CODE_KINDS.filter(({pattern}) => pattern.test(frameText(frame, 'module')))[0];

/**
 * @param {{hue: number, saturation: number}} kind
 * @param {StringId} name tells neighbours apart
 */
function frameColour({hue, saturation}, name = 0, isPale = false) {
    const shade = (Math.imul(name, 0x9e3779b1) >>> 24) / 255 - 0.5;
    return `hsl(${hue + 16 * shade} ${isPale ? saturation / 4 : saturation}% ${(isPale ? 82 : 76) + 8 * shade}%)`;
}

/** The graph for one Choice. It replaces the previous graph on the canvas. */
class FlameGraph {
    /**
     * @param {CallTree} tree
     * @param {CallNode} focus fills the width
     * @param {Search | null} search
     * @param {string} title names the root
     * @param {(value: number) => string} figure
     */
    constructor(tree, focus, search, title, figure) {
        this.canvas = /** @type {HTMLCanvasElement} */ (byId('flame'));
        this.tree = tree;
        this.focus = focus;
        this.search = search;
        this.title = title;
        this.figure = figure;
        this.boxes = focus.value > 0 ? this.layOut(this.canvas.clientWidth) : [];
        this.marks = search?.mark(this.boxes.map(({node}) => node));
        this.cursor = this.boxes.find(({node}) => node === focus);
        this.canvas.onclick = (event) => this.zoom(this.boxAt(event));
        this.canvas.onmousemove = (event) => this.describe(this.boxAt(event), event.offsetX);
        this.canvas.onmouseleave = this.canvas.onblur = this.canvas.onwheel = hideTooltip;
        this.canvas.onkeydown = (event) => this.handleKey(event);
        this.draw();
        this.moveCursor(this.cursor);
    }

    /** @param {number} width */
    layOut(width) {
        const ancestors = this.focus.lineage().slice(0, -1);
        // Collapse excess ancestors into the second row.
        const leftOut = ancestors.splice(2, Math.max(ancestors.length - MAX_ANCESTORS, 0)).length;
        /** @type {Box[]} */
        const boxes = ancestors.map((node, row) => ({node, row, x: 0, width}));
        if (leftOut) boxes[1].folded = leftOut;
        /** @type {(node: CallNode, row: number, x: number) => void} */
        const place = (node, row, x) => {
            boxes.push({node, row, x, width: width * node.value / this.focus.value});
            if (row + 1 === MAX_ROWS) return;
            for (const child of this.tree.children(node)) {
                const childWidth = width * child.value / this.focus.value;
                if (childWidth < 1) break;
                place(child, row + 1, x);
                x += childWidth;
            }
        };
        place(this.focus, ancestors.length, 0);
        return boxes;
    }

    draw() {
        const rows = this.boxes.reduce((most, box) => Math.max(most, box.row + 1), 0);
        const context = freshContext(this.canvas, rows * ROW_HEIGHT);
        context.font = '12px ' + cssValue('mono');
        const style = {letterWidth: context.measureText('m').width, match: cssValue('match')};
        for (const box of this.boxes) this.drawBox(context, box, style);
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Box} box
     * @param {{letterWidth: number, match: string}} style
     */
    drawBox(context, {node, row, x, width, folded}, {letterWidth, match}) {
        const y = row * ROW_HEIGHT;
        const drawnWidth = Math.max(width - 1, 0.6);
        const isPale = Boolean(this.search) || node.depth < this.focus.depth;
        const colour = frameColour(codeKind(node.frame), frameName(node.frame), isPale);
        context.fillStyle = this.marks?.hits.has(node) ? match : colour;
        context.fillRect(x, y, drawnWidth, ROW_HEIGHT - 1);
        if (this.marks?.standIns.has(node)) {
            context.fillStyle = match;
            context.fillRect(x, y + ROW_HEIGHT - 7, drawnWidth, 6);
        }

        const room = Math.floor((width - 10) / letterWidth);
        if (room < 3) return;
        const label = this.name(node, 'label') + (folded ? ` … and ${folded} more, listed below` : '');
        const figure = this.figure(node.value);
        const middle = y + ROW_HEIGHT / 2;
        context.fillStyle = INK;
        context.fillText(label.length > room ? label.slice(0, room - 1) + '…' : label, x + 5, middle, width - 8);
        if (label.length + figure.length + 2 > room) return;
        context.fillText(figure, x + width - 6 - figure.length * letterWidth, middle);
    }

    /**
     * @param {CallNode} node
     * @param {FrameColumn} column
     */
    name(node, column) { return node.parent ? frameText(node.frame, column) : this.title; }

    /**
     * `~1.50 MiB +/-4%, 20% of the total`
     * @param {CallNode} node
     */
    amount(node) {
        const [net, drawn] = [this.figure(node.net), this.figure(node.value)];
        if (net !== drawn) return `${net} net; the graph draws only the stacks that rise, ${drawn}`;
        const figure = `${net} ${errorText(node.value, this.tree.error(node))}`.trim();
        if (!node.parent) return `${figure} in all`;
        const {root} = this.tree;
        const whole = this.figure(root.net) === this.figure(root.value) ? 'the total' : 'what rises';
        return `${figure}, ${percentText(node.value / root.value)} of ${whole}`;
    }

    /** @param {MouseEvent} event */
    boxAt({offsetX, offsetY}) {
        const row = Math.floor(offsetY / ROW_HEIGHT);
        return this.boxes.find((box) => box.row === row && offsetX >= box.x && offsetX < box.x + box.width);
    }

    /** @param {Box | undefined} box */
    zoom(box) {
        if (box) choose({zoom: box.node.path()});
    }

    /**
     * @param {Box | undefined} box
     * @param {number} x
     */
    describe(box, x) {
        if (!box) return hideTooltip();
        const {node, row} = box;
        const places = node.parent ? this.tree.places(node) : [];
        const lines = places.slice(0, 4).map(([place, value]) => place + (places[1] ? ': ' + this.figure(value) : ''));
        if (places.length > lines.length) lines.push(`and ${places.length - lines.length} more lines`);
        showTooltip(this.canvas, x, (row + 0.5) * ROW_HEIGHT, [this.name(node, 'name'), this.amount(node), ...lines]);
    }

    /** @param {Box | undefined} box */
    moveCursor(box) {
        this.cursor = box;
        const {row, x, width} = box ?? {row: 0, x: 0, width: 0};
        Object.assign(byId('cursor').style, {top: row * ROW_HEIGHT + 'px', left: x + 'px', width: width + 'px'});
    }

    /** @param {KeyboardEvent} event */
    handleKey(event) {
        if (!this.cursor || event.altKey || event.ctrlKey || event.metaKey) return;
        const {row, x, node} = this.cursor;
        /** @param {number} wanted */
        const inRow = (wanted) => this.boxes.filter((box) => box.row === wanted);
        /** @type {Record<string, () => Box | undefined>} */
        const moves = {
            ArrowUp: () => inRow(row - 1).filter((box) => box.x <= x).pop(),
            ArrowDown: () => inRow(row + 1).find((box) => box.node.lineage().includes(node)),
            ArrowLeft: () => inRow(row).filter((box) => box.x < x).pop(),
            ArrowRight: () => inRow(row).find((box) => box.x > x),
        };
        if (event.key === 'Enter') this.zoom(this.cursor);
        if (!(event.key in moves)) return;
        event.preventDefault();
        this.moveCursor(moves[event.key]() ?? this.cursor);
        byId('cursor').scrollIntoView({block: 'nearest'});
        this.describe(this.cursor, this.cursor.x);
    }
}
