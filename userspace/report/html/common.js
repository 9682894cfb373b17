// Names come from traced processes. They reach the page only as text nodes or on a canvas, never as markup.

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} name */
const cssValue = (name) => getComputedStyle(document.documentElement).getPropertyValue('--' + name);
/** @type {PageData} */
const data = JSON.parse(byId('data').textContent ?? '');

/**
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => number} amount
 */
function sum(items, amount) { return items.reduce((total, item) => total + amount(item), 0); }

/**
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function element(tag, className, ...children) {
    const node = document.createElement(tag);
    node.className = className;
    node.append(...children);
    return node;
}

/**
 * @param {() => void} onclick
 * @param {(Node | string)[]} children
 */
function button(onclick, ...children) { return Object.assign(element('button', '', ...children), {onclick}); }

/**
 * A row of a table that acts as a button.
 * @param {() => void} onclick
 * @param {Node[]} cells
 */
function activeRow(onclick, ...cells) {
    const row = Object.assign(element('tr', '', ...cells), {onclick, tabIndex: 0});
    row.addEventListener('keydown', ({key}) => key === 'Enter' && onclick());
    return row;
}

/** @param {string} colour */
function swatch(colour) {
    const node = element('span', 'swatch');
    node.style.background = colour;
    return node;
}

/** @param {number} share */
function meter(share) {
    const filled = element('div', '');
    filled.style.width = 100 * share + '%';
    return element('div', 'meter', filled);
}

// These four write figures as the text report does.

/** @param {number} bytes */
function sizeText(bytes) {
    if (Math.abs(bytes) < 999.5) return Math.round(bytes) + ' B';
    const units = ['KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
    let unit = 0;
    for (bytes /= 1024; Math.abs(bytes) >= 999.5 && unit + 1 < units.length; bytes /= 1024) unit++;
    return bytes.toFixed(Number(Math.abs(bytes) < 9.995) + Number(Math.abs(bytes) < 99.95)) + ' ' + units[unit];
}

/** @param {number} rate */
function rateText(rate) {
    return (rate > 0 ? '+' : '') + (rate > 0 && rate < 0.95 ? rate.toPrecision(1) + ' B' : sizeText(rate)) + '/s';
}

/** @param {number} ratio */
function percentText(ratio) {
    const percent = ratio * 100;
    if (percent > 0 && percent < 0.1) return '<0.1%';
    return Number(percent.toFixed(percent < 9.95 || percent > 99 ? 1 : 0)) + '%';
}

/**
 * @param {number} value
 * @param {number} error
 */
function errorText(value, error) {
    if (!(error > 0)) return '';
    return '+/-' + (error < value ? percentText(Math.max(error / value, 0.001)) : sizeText(error));
}

/**
 * Sizes a canvas for the screen's pixels, and returns a context that takes CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} height
 */
function freshContext(canvas, height) {
    canvas.style.height = height + 'px';
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    context.scale(devicePixelRatio, devicePixelRatio);
    context.textBaseline = 'middle';
    return context;
}

/**
 * Shows the lines next to a point of the canvas. The tooltip scrolls with the page.
 * @param {HTMLCanvasElement} canvas
 * @param {number} x
 * @param {number} y
 * @param {string[]} lines
 */
function showTooltip(canvas, x, y, lines) {
    const tooltip = byId('tooltip');
    tooltip.replaceChildren(...lines.filter(Boolean).map((line) => element('div', '', line)));
    tooltip.hidden = false;
    tooltip.style.left = '0';
    const {left, top} = canvas.getBoundingClientRect();
    const fitsBelow = top + y + 18 + tooltip.offsetHeight < innerHeight;
    tooltip.style.top = scrollY + top + y + (fitsBelow ? 18 : -14 - tooltip.offsetHeight) + 'px';
    tooltip.style.left = Math.max(0, Math.min(left + x + 12, innerWidth - tooltip.offsetWidth - 24)) + 'px';
}

function hideTooltip() { byId('tooltip').hidden = true; }
