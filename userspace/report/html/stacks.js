// The flame graph with its switches, the stack that it is zoomed to, and the table of callers.

/** @type {Record<string, {label: string, source: string}>} */
const VIEWS = {
    findings: {label: 'Findings', source: 'findings'},
    retained: {label: 'Retained', source: 'holders'},
    live: {label: 'Live', source: 'heap'},
    allocated: {label: 'Allocated', source: 'heap'},
    peak: {label: 'At peak', source: 'heap'},
    growth: {label: 'Growth', source: 'heap'},
    pages: {label: 'Pages', source: 'pages'},
};
const CALLERS_SHOWN = 25;

/**
 * Zooms the graph from elsewhere on the page, and takes the reader there.
 * @param {Partial<Choice>} change
 */
function revealStack(change) {
    choose({...change, search: ''});
    byId('graph').scrollIntoView({block: 'nearest'});
    byId('flame').focus({preventScroll: true});
}

/**
 * @param {string} id
 * @param {{label: string, isChosen: boolean, change: Partial<Choice>}[]} options
 */
function showSwitch(id, options) {
    const focused = [...byId(id).children].findIndex((child) => child === document.activeElement);
    const buttons = options.map(({label, isChosen, change}) => {
        return Object.assign(button(() => isChosen || choose(change), label), {ariaPressed: String(isChosen)});
    });
    byId(id).replaceChildren(...buttons);
    buttons[focused]?.focus();
}

/** One view of one process. Its trees are reused across zooms and searches. */
class StacksPanel {
    /**
     * @param {Process} process
     * @param {string} view
     */
    constructor(process, view) {
        this.process = process;
        this.view = view;
        this.source = process.sources[VIEWS[view].source];
        this.figures = this.source.figures[view];
        this.fromRoot = new CallTree(this.source, this.figures, false);
        this.fromCaller = new CallTree(this.source, this.figures, true);
        /** @param {number} value */
        this.figure = (value) => this.source.mark + (view === 'growth' ? rateText : sizeText)(value);
        this.showCallers();
    }

    /** @param {Process} process */
    static viewsOf(process) { return Object.keys(VIEWS).filter((view) => VIEWS[view].source in process.sources); }

    /** @param {Choice} choice */
    show({inverted, zoom, search: text}) {
        const tree = inverted ? this.fromCaller : this.fromRoot;
        const search = text.trim() ? new Search(tree, text.trim()) : null;
        const flame = new FlameGraph(tree, tree.follow(zoom), search, this.process.title, this.figure);
        this.showSwitches(inverted);
        this.showMatches(flame);
        this.showFocus(flame, zoom);
        this.showStack(flame);
        const drawn = new Set(flame.boxes.slice(1).map(({node}) => codeKind(node.frame)));
        const kinds = CODE_KINDS.filter((kind) => drawn.has(kind));
        byId('kinds').replaceChildren(
            ...kinds.map((kind) => element('span', '', swatch(frameColour(kind)), kind.label)));
    }

    /** @param {boolean} inverted */
    showSwitches(inverted) {
        const isOfHolders = this.view === 'retained';
        showSwitch('views', StacksPanel.viewsOf(this.process).map((view) => {
            // Call paths and holder paths are unrelated, so reset the zoom when switching between them.
            const change = isOfHolders || view === 'retained' ? {view, zoom: []} : {view};
            return {label: VIEWS[view].label, isChosen: view === this.view, change};
        }));
        const inward = isOfHolders ? 'From the type' : 'From the caller';
        showSwitch('directions', [
            {label: 'From the root', isChosen: !inverted, change: {inverted: false, zoom: []}},
            {label: inward, isChosen: inverted, change: {inverted: true, zoom: []}},
        ]);
    }

    /** @param {FlameGraph} flame */
    showMatches({search, tree, marks}) {
        let text = search ? 'No match' : '';
        if (search?.value)
            text = `${this.figure(search.value)} matches, ${percentText(search.value / tree.root.value)}`;
        byId('matches').textContent = text + (marks?.standIns.size ? '; underlined frames hide some' : '');
    }

    /**
     * @param {FlameGraph} flame
     * @param {StringId[]} zoom
     */
    showFocus(flame, zoom) {
        const {focus, tree} = flame;
        let text = `${flame.amount(focus)}. Click a frame to zoom.`;
        if (focus.parent) text = `Zoomed to ${flame.name(focus, 'label')}: ${flame.amount(focus)}`;
        const missing = data.strings[zoom[focus.depth]];
        if (missing) text = `${missing} has none of this figure. ${text}`;
        byId('focus').textContent = tree.root.value ? text : this.figures.none;
        byId('reset').hidden = !zoom.length;
    }

    /**
     * What the text report adds to a caller's figure.
     * @param {CallTree} tree
     * @param {CallNode} node
     */
    caveats(tree, node) {
        const unknown = sum(node.sites, (site) => this.source.unknownFate?.[site] ?? 0);
        const cut = data.strings[this.source.cutBy[tree.largestSite(node)]];
        const caveats =
            [unknown ? `a further ~${sizeText(unknown)} of unknown fate` : '', cut && `stack cut short: ${cut}`];
        return caveats.filter(Boolean);
    }

    /**
     * Spells out the largest stack through the zoomed frame, wrappers and all.
     * @param {FlameGraph} flame
     */
    showStack({tree, focus}) {
        byId('stack-panel').hidden = !focus.parent;
        if (!focus.parent) return;
        const site = tree.largestSite(focus);
        const share = tree.values[site] / focus.value;
        const lines =
            tree.stack(site).map((frame) => `${frameText(frame, 'name')}  ${frameText(frame, 'place')}`.trim());
        const what = this.view === 'retained' ? 'path' : 'stack';
        byId('stack-title').textContent = share < 1 ? `${percentText(share)} of it from this ${what}` : `Its ${what}`;
        byId('stack-caveats').textContent = this.caveats(tree, focus).join('; ');
        byId('stack').textContent = lines.join('\n');
    }

    /**
     * @param {CallNode} caller
     * @param {number} share
     */
    callerRow(caller, share) {
        const tree = this.fromCaller;
        const name = frameText(caller.frame, 'name');
        const cells = [
            element('td', 'figure', this.figure(caller.net)),
            element('td', 'error', errorText(caller.net, tree.error(caller))),
            element('td', 'bar', meter(share)),
            element('td', 'share', percentText(share)),
            element('td', 'name', name, element('div', 'caveats', this.caveats(tree, caller).join('; '))),
            element('td', 'place', tree.places(caller)[0]?.[0] ?? ''),
        ];
        const reveal = () => revealStack({inverted: true, zoom: caller.path()});
        return Object.assign(activeRow(reveal, ...cells), {title: name});
    }

    showCallers() {
        const tree = this.fromCaller;
        const callers = tree.children(tree.root).filter(({net}) => net > 0).sort((a, b) => b.net - a.net);
        const total = sum(callers, ({net}) => net);
        const rest = callers.slice(CALLERS_SHOWN);
        const restText =
            `leaving out ${this.figure(sum(rest, ({net}) => net))} in ${rest.length.toLocaleString('en')} more`;
        const rows = callers.slice(0, CALLERS_SHOWN).map((caller) => this.callerRow(caller, caller.net / total));
        byId('callers-panel').hidden = !callers.length;
        byId('callers-title').textContent =
            `Top ${this.view === 'retained' ? 'types' : 'callers'} by ${this.figures.noun}`;
        byId('callers-rest').textContent = rest.length ? restText : '';
        byId('callers').replaceChildren(...rows);
    }
}
