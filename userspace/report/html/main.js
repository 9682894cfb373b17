// Shows the chosen process, and keeps every part of the page in step with the choice.

const picker = /** @type {HTMLSelectElement} */ (byId('processes'));
const searchBox = /** @type {HTMLInputElement} */ (byId('search'));

/**
 * What is on the page. A part is rebuilt only when it changes, so it keeps its focus and expanded items.
 * @type {{answer?: Answer, process?: Process, timeline?: TimelineChart, stacks?: StacksPanel, zoom?: string}}
 */
const shown = {};

/** @param {number} process */
const chooseProcess = (process) => choose({process, zoom: []});

/** @param {Process} process */
function showRssChange({rssChange, rssParts}) {
    const largest = Math.max(1, ...rssParts.map(({bytes}) => Math.abs(bytes)));
    byId('rss-panel').hidden = !rssParts.length;
    byId('rss-change').textContent = `RSS changed by ${rssChange}`;
    byId('rss-parts').replaceChildren(...rssParts.map(({bytes, figure, name, meaning}) => {
        const cells = [element('span', '', name), element('b', '', figure), meter(Math.abs(bytes) / largest)];
        return Object.assign(element('div', bytes < 0 ? 'part falling' : 'part', ...cells), {title: meaning});
    }));
}

/** @param {Warning} warning */
function warningBox({label, text, details, next}) {
    const lines = [
        element('div', '', element('b', '', label + ': '), text),
        ...details.map((detail) => element('div', 'detail', detail)),
        next && element('div', '', element('b', '', 'Next: '), next),
    ];
    return element('div', 'warning', ...lines);
}

/**
 * The warnings of the chosen process, then those of the others that differ.
 * @param {Process} process
 */
function showWarnings({warnings}) {
    const own = warnings.map((warning) => data.warnings.find(({text}) => text === warning.text) ?? warning);
    const others = data.warnings.filter((warning) => !own.includes(warning));
    byId('warnings').replaceChildren(...[...own, ...others].map(warningBox));
}

/** @param {Overview} overview */
function overviewPanel({titles, figures, rows, footer}) {
    /** @type {(tag: string, texts: string[]) => HTMLElement[]} */
    const cells = (tag, texts) => texts.map((text, column) => element(tag, column < figures ? 'number' : '', text));
    const head = element('thead', '', element('tr', '', ...cells('th', titles)));
    const body = rows.map((row) => activeRow(() => chooseProcess(row.process), ...cells('td', row.cells)));
    const table = element('table', '', head, element('tbody', '', ...body));
    return element('section', '', table, ...footer.map((text) => element('div', 'muted', text)));
}

/** @param {Process} process */
function showProcess(process) {
    const {title, state, details, allocator, caveats, timeline} = process;
    const mark = process.sources.heap?.mark ?? '';
    document.title = title + ' - heaptap';
    byId('title').textContent = title;
    byId('command').textContent = process.command;
    const badges = [state, ...details, allocator].map((text) => text ? element('span', 'badge', text) : '');
    byId('badges').replaceChildren(
        ...badges, caveats ? element('span', mark ? 'badge estimate' : 'badge', caveats) : '');
    byId('cards').replaceChildren(...process.cards.map(([label, figure, error, footnote]) => {
        return element('div', 'card', label, element('div', '', element('b', '', figure), error), footnote);
    }));
    /** @param {string} remark */
    const isNew = (remark) => !shown.answer?.paragraphs.some(({text}) => text === remark);
    const remarks = [...process.remarks, ...data.remarks].filter(isNew);
    byId('remarks').replaceChildren(...remarks.map((text) => element('li', '', text)));
    byId('before').textContent = process.before && `Before: ${process.before}.`;
    showWarnings(process);
    showRssChange(process);
    shown.timeline = timeline?.live.length ? new TimelineChart(timeline, mark) : undefined;
    byId('timeline-panel').hidden = !shown.timeline;
}

/**
 * @param {Process} process
 * @param {Choice} choice
 */
function showStacks(process, choice) {
    const offered = StacksPanel.viewsOf(process);
    const view = [choice.view, ...process.views, ...offered].find((each) => offered.includes(each));
    byId('stacks').hidden = !view;
    if (!view) return;
    if (shown.stacks?.process !== process || shown.stacks.view !== view) shown.stacks = new StacksPanel(process, view);
    shown.stacks.show(choice);
    if (shown.zoom !== choice.zoom.join()) byId('flame-box').scrollTop = 0;
    shown.zoom = choice.zoom.join();
}

function showChoice() {
    const choice = currentChoice();
    const process = data.processes[choice.process];
    if (!process) return;
    hideTooltip();
    picker.selectedIndex = choice.process;
    if (searchBox.value !== choice.search) searchBox.value = choice.search;
    const answer = data.answers.find((each) => each.isOfAll || each.process === choice.process);
    if (answer !== shown.answer) showAnswer(shown.answer = answer);
    if (process !== shown.process) showProcess(shown.process = process);
    shown.timeline?.draw();
    showStacks(process, choice);
}

/** @param {KeyboardEvent} event */
function handleKey(event) {
    if (event.key === '/' && event.target !== searchBox) {
        event.preventDefault();
        searchBox.focus();
    } else if (event.key === 'Escape') {
        event.preventDefault();
        choose(currentChoice().search ? {search: ''} : {zoom: []});
    }
}

function copyStack() {
    getSelection()?.selectAllChildren(byId('stack'));
    document.execCommand('copy');  // unlike navigator.clipboard, it also works in a page served by plain HTTP
}

byId('time').textContent = 'Snapshot of ' + data.time;
byId('title').textContent = 'No process was recorded.';
byId('overviews').replaceChildren(...data.overviews.map(overviewPanel));
for (const {title, state, cards} of data.processes) {
    picker.append(new Option(`${title}, ${state}: ${cards[0][0]} ${cards[0][1]}`));
}
picker.hidden = data.processes.length < 2;
picker.onchange = () => chooseProcess(picker.selectedIndex);
searchBox.oninput = () => choose({search: searchBox.value});
byId('reset').onclick = () => {
    choose({zoom: []});
    byId('flame').focus();  // the button is hidden now
};
byId('copy').onclick = copyStack;
addEventListener('keydown', handleKey);
addEventListener('popstate', showChoice);
addEventListener('resize', showChoice);
matchMedia('(prefers-color-scheme: dark)').onchange = showChoice;
showChoice();
