// Draws a CallTree from the top down, and zooms where it is clicked.

class FlameGraph {
  static ROW = 22;
  static MOST_ROWS = 300;  // browsers limit the height of a canvas; zooming shows what is deeper
  static MOST_ANCESTORS = 8;
  static KINDS = [
    {label: "kernel", pattern: /^\[kernel\]$/, hue: 275, saturation: 55},
    {label: "JIT code", pattern: /^\[jit\]$/, hue: 150, saturation: 45},
    {label: "libraries", pattern: /\.so(\.|$)/, hue: 212, saturation: 62},
    {label: "program", pattern: /./, hue: 24, saturation: 92},
    {label: "unknown", pattern: /^/, hue: 220, saturation: 10},
  ];

  /** `ondraw` is called whenever the picture has changed. */
  constructor(canvas, ondraw) {
    Object.assign(this, {canvas, ondraw, tree: null, search: null, boxes: []});
    canvas.onclick = (event) => this.zoom(this.nodeAt(event) ?? this.focus);
    canvas.onmousemove = (event) => this.point(event);
    canvas.onmouseleave = hideTooltip;
  }

  static colour({hue, saturation}, name = 0) {
    const shade = (Math.imul(name, 0x9e3779b1) >>> 24) / 255 - 0.5;  // tells neighbours apart
    return `hsl(${hue + 16 * shade} ${saturation}% ${76 + 8 * shade}%)`;
  }

  /** `figure` words a value. */
  show(tree, title, figure) {
    Object.assign(this, {tree, title, figure});
    this.zoom(tree.root);
  }

  zoom(node) {
    this.focus = node;
    this.canvas.parentElement.scrollTop = 0;
    hideTooltip();
    this.draw();
  }

  name(node, column = "name") {
    return node.parent ? frameText(node.frame, column) : this.title;
  }

  layOut(width) {
    const ancestors = [];
    for (let node = this.focus.parent; node; node = node.parent) ancestors.unshift(node);
    ancestors.splice(1, ancestors.length - FlameGraph.MOST_ANCESTORS);
    this.boxes = ancestors.map((node, row) => ({node, row, x: 0, width, isAncestor: true}));
    const place = (node, row, x) => {
      this.boxes.push({node, row, x, width: width * node.value / this.focus.value});
      if (row + 1 === FlameGraph.MOST_ROWS) return;
      for (const child of this.tree.children(node)) {
        const childWidth = width * child.value / this.focus.value;
        if (childWidth < 1) break;
        place(child, row + 1, x);
        x += childWidth;
      }
    };
    if (this.focus.value > 0) place(this.focus, ancestors.length, 0);
  }

  draw() {
    if (!this.tree) return;
    this.layOut(this.canvas.clientWidth);
    const rows = this.boxes.reduce((most, box) => Math.max(most, box.row + 1), 0);
    const context = freshContext(this.canvas, rows * FlameGraph.ROW);
    context.font = "12px " + cssValue("mono");
    const style = {letterWidth: context.measureText("m").width, match: cssValue("match")};
    this.kinds = new Set();
    for (const box of this.boxes) this.drawBox(context, box, style);
    this.ondraw();
  }

  drawBox(context, {node, row, x, width, isAncestor}, {letterWidth, match}) {
    const module = node.parent ? frameText(node.frame, "module") : "";
    const kind = FlameGraph.KINDS.find(({pattern}) => pattern.test(module));
    if (node.parent) this.kinds.add(kind);
    const isHit = this.search?.hitsNode(this.tree, node);
    const y = row * FlameGraph.ROW;
    context.globalAlpha = !isHit && (isAncestor || this.search) ? 0.55 : 1;
    context.fillStyle = isHit ? match : FlameGraph.colour(kind, data.frames.name[node.frame]);
    context.beginPath();
    context.roundRect(x, y, Math.max(width - 1, 0.6), FlameGraph.ROW - 1, 3);
    context.fill();

    const room = Math.floor((width - 10) / letterWidth);
    if (room < 3) return;
    const label = this.name(node, "label");
    const figure = this.figure(node.value);
    const middle = y + FlameGraph.ROW / 2;
    context.globalAlpha = 1;
    context.fillStyle = "#1b2230";
    context.fillText(label.length > room ? label.slice(0, room - 1) + "…" : label, x + 5, middle, width - 8);
    if (label.length + figure.length + 2 > room) return;
    context.globalAlpha = 0.65;
    context.fillText(figure, x + width - 6 - figure.length * letterWidth, middle);
  }

  nodeAt({offsetX, offsetY}) {
    const row = Math.floor(offsetY / FlameGraph.ROW);
    return this.boxes.find((box) => box.row === row && offsetX >= box.x && offsetX < box.x + box.width)?.node;
  }

  /** `~1.50 MiB +/-4%, 20% of the total` */
  amount(node) {
    const figure = `${this.figure(node.value)} ${errorText(node.value, this.tree.error(node.sites))}`.trim();
    return node.parent ? `${figure}, ${percentText(node.value / this.tree.root.value)} of the total` : figure;
  }

  point(event) {
    const node = this.nodeAt(event);
    if (!node) return hideTooltip();
    const places = node.parent ? this.tree.places(node) : [];
    const lines = places.slice(0, 4).map(([place, value]) => place + (places[1] ? ": " + this.figure(value) : ""));
    if (places.length > lines.length) lines.push(`and ${places.length - lines.length} more lines`);
    showTooltip(event, [this.name(node), this.amount(node), ...lines]);
  }
}
