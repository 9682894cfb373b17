// The stacks of one process as a tree of functions. A node is split only when it is wide enough to be seen, so the
// work follows the size of the screen and not the number of frames.

const NO_STACK = data.frames.name.length;
for (const [column, text] of Object.entries({name: "[no stack]", label: "[no stack]", place: "", module: ""})) {
  data.frames[column].push(data.strings.push(text) - 1);
}

/** `column` is name, label (the name shortened), place or module. */
const frameText = (frame, column) => data.strings[data.frames[column][frame]];

class CallTree {
  /** Runs from the outermost frames inward, or if `inverted` from the callers outward. */
  constructor({stacks, callerAt}, {values, errors}, inverted) {
    Object.assign(this, {stacks, callerAt, values, errors, inverted});
    this.root = {parent: null, depth: 0, frame: null, sites: [], value: 0, children: null};
    values.forEach((value, site) => value > 0 && this.addSite(this.root, site));
  }

  addSite(node, site) {
    node.sites.push(site);
    node.value += this.values[site];
  }

  /** Undefined past the end of the stack. */
  frameAt(site, level) {
    const stack = this.stacks[site];
    if (!stack.length) return level ? undefined : NO_STACK;
    const position = this.inverted ? this.callerAt[site] + level : stack.length - 1 - level;
    return position < 0 ? undefined : stack[position];
  }

  /** Largest first. */
  children(node) {
    if (node.children) return node.children;
    const byName = new Map();
    for (const site of node.sites) {
      const frame = this.frameAt(site, node.depth);
      if (frame === undefined) continue;
      const name = data.frames.name[frame];
      if (!byName.has(name)) {
        byName.set(name, {parent: node, depth: node.depth + 1, frame, sites: [], value: 0, children: null});
      }
      this.addSite(byName.get(name), site);
    }
    return (node.children = [...byName.values()].sort((a, b) => b.value - a.value));
  }

  error(sites) {
    return this.errors ? Math.sqrt(sites.reduce((sum, site) => sum + this.errors[site] ** 2, 0)) : 0;
  }

  /** The lines of a node's function that its bytes pass through, as [place, value], largest first. */
  places(node) {
    const sums = new Map();
    for (const site of node.sites) {
      const place = frameText(this.frameAt(site, node.depth - 1), "place");
      sums.set(place, (sums.get(place) ?? 0) + this.values[site]);
    }
    return [...sums].sort((a, b) => b[1] - a[1]);
  }
}

/** Finds text, in any letter case, in the names and places of frames. */
class Search {
  constructor(text) {
    const wanted = text.toLowerCase();
    const found = data.strings.map((string) => string.toLowerCase().includes(wanted));
    this.frames = data.frames.name.map((name, frame) => found[name] || found[data.frames.place[frame]]);
  }

  hitsNode(tree, node) {
    return node.depth > 0 && node.sites.some((site) => this.frames[tree.frameAt(site, node.depth - 1)]);
  }

  /** Each site counts once, however many of its frames match. */
  valueIn(tree) {
    const hits = (stack) => (stack.length ? stack.some((frame) => this.frames[frame]) : this.frames[NO_STACK]);
    return tree.root.sites.reduce((sum, site) => sum + (hits(tree.stacks[site]) ? tree.values[site] : 0), 0);
  }
}
