// The top of the page: the verdict, the findings, and what the text report says under them.

const FINDINGS_LISTED = 3;  // the others are collapsed
const FINDINGS_OPEN = 2;    // expanded if they grow; the first always is
const KIND_COLOURS = ['live', 'rss', 'rate', 'jit', 'images'];

/**
 * Buttons that zoom the flame graph to the finding's stack and to its holder, where it has those.
 * @param {Finding} finding
 */
function findingLinks({process, site, hasStack, root}) {
    const {findings, holders} = data.processes[process].sources;
    /** @type {(label: string, view: string, zoom: StringId[]) => HTMLElement} */
    const link = (label, view, zoom) => button(() => revealStack({process, view, zoom, inverted: false}), label);
    const links = [];
    if (hasStack) links.push(link('Show stack', 'findings', findings.stacks[site].map(frameName).reverse()));
    if (root !== undefined && holders?.stacks.some((stack) => frameName(stack[stack.length - 1]) === root)) {
        links.push(link('Show holder', 'retained', [root]));
    }
    return links;
}

/**
 * @param {Finding} finding
 * @param {string} summary
 */
function findingItem(finding, summary) {
    const figures = element('div', 'figures', element('b', '', finding.size), element('b', 'growth', finding.growth));
    const sentence = element('summary', '', element('span', 'badge', finding.kind), summary);
    const story = /** @type {HTMLDetailsElement} */ (element('details', '', sentence));
    return {story, item: element('li', 'finding', figures, story, element('div', 'links', ...findingLinks(finding)))};
}

/** @param {Answer} answer */
function showFindings({paragraphs, findings}) {
    /** @type {ReturnType<findingItem>[]} */
    const made = [];
    for (const {part, text} of paragraphs) {
        if (part === 'finding') made.push(findingItem(findings[made.length], text));
        if (part === 'detail') made[made.length - 1].story.append(element('div', 'detail', text));
    }
    made.slice(0, FINDINGS_OPEN).forEach(({story}, rank) => story.open = !rank || Boolean(findings[rank].growth));
    const items = made.map(({item}) => item);
    const rest = items.slice(FINDINGS_LISTED);
    byId('findings').replaceChildren(...items.slice(0, FINDINGS_LISTED));
    byId('more').hidden = !rest.length;
    byId('more-title').textContent = `${rest.length} smaller finding${rest.length > 1 ? 's' : ''}`;
    byId('more-findings').replaceChildren(...rest);
}

/**
 * A bar of the largest kinds of resident memory. The `RSS` line below gives the figures.
 * @param {Answer} answer
 */
function showResident({resident}) {
    const total = sum(resident, ({bytes}) => bytes);
    const shown = resident.filter(({bytes}) => bytes >= total / 200).slice(0, KIND_COLOURS.length);
    const colours = KIND_COLOURS.map((name) => `var(--${name})`);
    byId('resident').hidden = !total;
    byId('resident-bar').replaceChildren(...shown.map(({bytes}, rank) => {
        const part = swatch(colours[rank]);
        part.style.width = 100 * bytes / total + '%';
        return part;
    }));
    byId('resident-kinds').replaceChildren(...shown.map(({kind, bytes}, rank) => {
        return element('span', '', swatch(colours[rank]), `${kind} ${percentText(bytes / total)}`);
    }));
}

/** @param {Answer | undefined} answer */
function showAnswer(answer) {
    byId('answer').hidden = !answer;
    if (!answer) return;
    /** @param {string} wanted */
    const paragraphs = (wanted) => answer.paragraphs.filter(({part}) => part === wanted);
    const headline = paragraphs('verdict')[0]?.text ?? `What ${data.processes[answer.process].title} holds`;
    byId('answer').className = answer.verdict;
    byId('verdict').textContent = answer.verdict || 'census';
    byId('headline').textContent = headline;
    byId('reason').textContent = headline.includes(answer.reason) ? '' : answer.reason;
    byId('carriers').textContent = paragraphs('table').map(({text}) => text).join('\n');
    const facts = paragraphs('fact').flatMap(({label, text}) => [element('dt', '', label), element('dd', '', text)]);
    byId('facts').replaceChildren(...facts);
    showFindings(answer);
    showResident(answer);
}
