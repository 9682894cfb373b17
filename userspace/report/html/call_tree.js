// The stacks of one process as a tree of functions. A node is expanded only when it is wide enough to be seen, so the
// work depends on the screen size and not on the number of frames.

const NO_STACK = data.frames.name.length;
for (const [column, ids] of Object.entries(data.frames)) {
    ids.push(data.strings.push(column === 'name' || column === 'label' ? '[no stack]' : '') - 1);
}

/** @type {(frame: FrameId, column: FrameColumn) => string} */
const frameText = (frame, column) => data.strings[data.frames[column][frame]];
/** @param {FrameId} frame */
const frameName = (frame) => data.frames.name[frame];

/** The sites whose stacks begin with the same functions. */
class CallNode {
    /**
     * @param {CallNode | null} parent
     * @param {FrameId} frame
     */
    constructor(parent, frame) {
        this.parent = parent;
        this.frame = frame;
        /** @type {number} */
        this.depth = parent ? parent.depth + 1 : 0;
        /** @type {SiteId[]} */
        this.sites = [];
        this.value = 0;  // its width; shrinking sites count as 0
        this.net = 0;    // including the shrinking sites
        /** @type {CallNode[] | null} */
        this.children = null;
    }

    /**
     * From the root to this node.
     * @returns {CallNode[]}
     */
    lineage() { return [...(this.parent?.lineage() ?? []), this]; }

    path() { return this.lineage().slice(1).map(({frame}) => frameName(frame)); }
}

class CallTree {
    /**
     * Runs from the outermost frames inward, or if `inverted` from the callers outward.
     * @param {Source} source
     * @param {Figures} figures
     * @param {boolean} inverted
     */
    constructor(source, {values = [], errors, nets = values}, inverted) {
        this.source = source;
        this.values = values;
        this.errors = errors;
        this.nets = nets;
        this.inverted = inverted;
        this.root = new CallNode(null, NO_STACK);
        values.forEach((_, site) => this.addSite(this.root, site));
    }

    /**
     * @param {CallNode} node
     * @param {SiteId} site
     */
    addSite(node, site) {
        node.sites.push(site);
        node.value += Math.max(this.values[site], 0);
        node.net += this.nets[site];
    }

    /** @param {SiteId} site */
    stack(site) { return this.source.stacks[site].length ? this.source.stacks[site] : [NO_STACK]; }

    /**
     * @param {SiteId} site
     * @param {number} depth from 1
     * @returns {FrameId | undefined} undefined past the end of the stack
     */
    frameAt(site, depth) {
        const stack = this.stack(site);
        const position = this.inverted ? this.source.callerAt[site] + depth - 1 : stack.length - depth;
        return position < 0 ? undefined : stack[position];
    }

    /**
     * Widest first.
     * @param {CallNode} node
     */
    children(node) {
        if (node.children) return node.children;
        const byName = new Map();
        for (const site of node.sites) {
            const frame = this.frameAt(site, node.depth + 1);
            if (frame === undefined) continue;
            if (!byName.has(frameName(frame))) byName.set(frameName(frame), new CallNode(node, frame));
            this.addSite(byName.get(frameName(frame)), site);
        }
        node.children = [...byName.values()].sort((a, b) => b.value - a.value);
        return node.children;
    }

    /**
     * The node at the end of the path, or the last one on it that has any width.
     * @param {StringId[]} path
     */
    follow(path) {
        let node = this.root;
        for (const name of path) {
            const child = this.children(node).find(({frame, value}) => frameName(frame) === name && value > 0);
            if (!child) break;
            node = child;
        }
        return node;
    }

    /** @param {CallNode} node */
    error({sites}) { return Math.sqrt(sum(sites, (site) => (this.errors?.[site] ?? 0) ** 2)); }

    /** @param {CallNode} node */
    largestSite({sites}) { return sites.reduce((a, b) => this.values[b] > this.values[a] ? b : a); }

    /**
     * The lines of a node's function that its bytes pass through, largest first.
     * @param {CallNode} node
     * @returns {[place: string, value: number][]}
     */
    places({sites, depth}) {
        const sums = new Map();
        for (const site of sites.filter((site) => this.values[site] > 0)) {
            const place = frameText(this.frameAt(site, depth) ?? NO_STACK, 'place');
            sums.set(place, (sums.get(place) ?? 0) + this.values[site]);
        }
        return [...sums].sort((a, b) => b[1] - a[1]);
    }
}

/** Finds text, in any letter case, in the names and places of a tree's frames. */
class Search {
    /**
     * @param {CallTree} tree
     * @param {string} text
     */
    constructor(tree, text) {
        const wanted = text.toLowerCase();
        const found = data.strings.map((string) => string.toLowerCase().includes(wanted));
        this.tree = tree;
        this.frames = data.frames.name.map((name, frame) => found[name] || found[data.frames.place[frame]]);
        this.sites = new Set(tree.root.sites.filter((site) => tree.values[site] > 0 && this.inAny(tree.stack(site))));
        this.value = sum([...this.sites], (site) => tree.values[site]);
    }

    /** @param {FrameId[]} frames */
    inAny(frames) { return frames.some((frame) => this.frames[frame]); }

    /**
     * Finds the drawn nodes that match, and those that stand in for a hidden match: the caller if the match is in its
     * wrappers, or else the last drawn node of the stack.
     * @param {CallNode[]} drawn parents before their children
     */
    mark(drawn) {
        const hits = new Set();
        const shown = new Set();
        /** @type {Map<SiteId, CallNode>} */
        const standIns = new Map();
        const {inverted, source} = this.tree;
        for (const node of drawn) {
            for (const site of node.sites.filter((site) => this.sites.has(site))) {
                if (node.parent && this.frames[this.tree.frameAt(site, node.depth) ?? NO_STACK]) {
                    hits.add(node);
                    shown.add(site);
                }
                const inWrapper = inverted && this.inAny(this.tree.stack(site).slice(0, source.callerAt[site]));
                if (!inWrapper || node.depth <= 1) standIns.set(site, node);
            }
        }
        for (const site of shown) standIns.delete(site);
        return {hits, standIns: new Set(standIns.values())};
    }
}
