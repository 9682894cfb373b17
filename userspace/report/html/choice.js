// The view state. It is kept only in the URL, so that a link, a reload and Back all restore it.

/**
 * @typedef {object} Choice
 * @property {number} process a position in `data.processes`
 * @property {string} view empty until one is chosen
 * @property {boolean} inverted
 * @property {StringId[]} zoom the names of the frames from the top of the graph down
 * @property {string} search
 */

/** @returns {Choice} */
function currentChoice() {
    const fields = new URLSearchParams(location.hash.slice(1));
    const process = Number(fields.get('process') ?? NaN);
    const opening = data.answers.find(({isOfAll}) => isOfAll)?.process ?? 0;
    return {
        process: process in data.processes ? process : opening,
        view: fields.get('view') ?? '',
        inverted: fields.has('inverted'),
        zoom: fields.get('zoom')?.split('.').map(Number) ?? [],
        search: fields.get('search') ?? '',
    };
}

/**
 * Each change adds a history entry, except that the keystrokes of one search share one.
 * @param {Partial<Choice>} change
 */
function choose(change) {
    const old = currentChoice();
    const choice = {...old, ...change};
    if (JSON.stringify(choice) === JSON.stringify(old)) return;
    const {process, view, inverted, zoom, search} = choice;
    const fields = {process: String(process), view, inverted: inverted ? '1' : '', zoom: zoom.join('.'), search};
    const url = '#' + new URLSearchParams(Object.entries(fields).filter(([, value]) => value));
    const isTyping = Boolean(change.search);
    history[isTyping && history.state?.isTyping ? 'replaceState' : 'pushState']({isTyping}, '', url);
    showChoice();
}
