// Names come from traced processes. They reach the page only as text nodes or on a canvas, never as markup.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const cssValue = (name) => getComputedStyle(document.documentElement).getPropertyValue("--" + name);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function button(pressed, onclick, ...children) {
  const node = Object.assign(element("button", "", ...children), {onclick});
  node.setAttribute("aria-pressed", pressed);
  return node;
}

function swatch(colour) {
  const node = element("span", "swatch");
  node.style.background = colour;
  return node;
}

function meter(share) {
  const filled = element("div", "");
  filled.style.width = 100 * share + "%";
  return element("div", "meter", filled);
}

// These four write figures as the text report does.
function sizeText(bytes) {
  if (Math.abs(bytes) < 999.5) return Math.round(bytes) + " B";
  const units = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let unit = 0;
  for (bytes /= 1024; Math.abs(bytes) >= 999.5 && unit + 1 < units.length; bytes /= 1024) unit++;
  return bytes.toFixed((Math.abs(bytes) < 9.995) + (Math.abs(bytes) < 99.95)) + " " + units[unit];
}

function rateText(rate) {
  return (rate > 0 ? "+" : "") + (rate > 0 && rate < 0.95 ? rate.toPrecision(1) + " B" : sizeText(rate)) + "/s";
}

function percentText(ratio) {
  const percent = ratio * 100;
  if (percent > 0 && percent < 0.1) return "<0.1%";
  return Number(percent.toFixed(percent < 9.95 || percent > 99 ? 1 : 0)) + "%";
}

function errorText(value, error) {
  if (!(error > 0)) return "";
  return "+/-" + (error < value ? percentText(Math.max(error / value, 0.001)) : sizeText(error));
}

/** Sizes a canvas for the screen's pixels, and returns a context that takes CSS pixels. */
function freshContext(canvas, height) {
  canvas.style.height = height + "px";
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.textBaseline = "middle";
  return context;
}

function showTooltip(event, lines) {
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(...lines.filter(Boolean).map((line) => element("div", "", line)));
  tooltip.hidden = false;
  tooltip.style.left = "0";
  const fitsBelow = event.clientY + 18 + tooltip.offsetHeight < innerHeight;
  tooltip.style.top = (fitsBelow ? event.clientY + 18 : event.clientY - 10 - tooltip.offsetHeight) + "px";
  tooltip.style.left = Math.max(0, Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 24)) + "px";
}

function hideTooltip() {
  byId("tooltip").hidden = true;
}
