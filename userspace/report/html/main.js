// Joins the parts of the page to the choice of process, figure, direction and search.

const VIEWS = {
  live: {label: "Live", source: "heap", noun: "live bytes"},
  allocated: {label: "Allocated", source: "heap", noun: "bytes allocated"},
  peak: {label: "At peak", source: "heap", noun: "bytes at the heap's peak"},
  growth: {label: "Growth", source: "heap", noun: "growth of the sites that grow"},
  pages: {label: "Pages", source: "pages"},
  retained: {label: "Retained", source: "holders", noun: "bytes in use", rows: "types", inward: "From the type"},
};
const CALLERS_SHOWN = 25;
const FINDINGS_SHOWN = 8;

const choice = {process: data.processes[0], view: data.view, inverted: false};
const timeline = new TimelineChart(byId("timeline"), byId("series"));
const flame = new FlameGraph(byId("flame"), describeFlame);

function describeFlame() {
  const {focus, tree, search} = flame;
  const view = VIEWS[choice.view];
  const {none} = choice.process[view.source][choice.view];
  let text = `${flame.amount(focus)} in all. Click a frame to zoom.`;
  if (focus.parent) text = `Zoomed to ${flame.name(focus, "label")}: ${flame.amount(focus)}`;
  if (!tree.root.value) text = none;
  byId("focus").textContent = text;
  byId("reset").hidden = !focus.parent;

  const found = search?.valueIn(tree);
  const matches = found ? `${flame.figure(found)} matches, ${percentText(found / tree.root.value)}` : "No match";
  byId("matches").textContent = search ? matches : "";
  const kinds = FlameGraph.KINDS.filter((kind) => flame.kinds.has(kind)).reverse();
  byId("kinds").replaceChildren(...kinds.map((kind) => element("span", "", swatch(FlameGraph.colour(kind)), kind.label)));
}

function find(text) {
  byId("search").value = text;
  flame.search = text.trim() ? new Search(text.trim()) : null;
  flame.draw();
}

function callerRow(tree, caller) {
  const share = caller.value / tree.root.value;
  const name = frameText(caller.frame, "name");
  const row = element("tr", "",
      element("td", "figure", flame.figure(caller.value)),
      element("td", "error", errorText(caller.value, tree.error(caller.sites))),
      element("td", "bar", meter(share)),
      element("td", "share", percentText(share)),
      element("td", "name", name),
      element("td", "place", tree.places(caller)[0][0]));
  row.title = name;
  row.tabIndex = 0;
  row.onclick = () => {
    find(name);
    byId("search").scrollIntoView({block: "nearest"});
  };
  row.onkeydown = (event) => void (event.key === "Enter" && row.click());
  return row;
}

function showCallers(tree) {
  const callers = tree.children(tree.root);
  const rest = callers.slice(CALLERS_SHOWN);
  const restText = flame.figure(rest.reduce((sum, caller) => sum + caller.value, 0));
  byId("callers-panel").hidden = !callers.length;
  const noun = VIEWS[choice.view].noun ?? choice.process.pages.pages.noun;
  byId("callers-title").textContent = `Top ${VIEWS[choice.view].rows ?? "callers"} by ${noun}`;
  byId("callers-rest").textContent = rest.length ? `leaving out ${restText} in ${rest.length.toLocaleString("en")} more` : "";
  byId("callers").replaceChildren(...callers.slice(0, CALLERS_SHOWN).map((caller) => callerRow(tree, caller)));
}

function showSwitch(id, key, options) {
  const choose = (value, position) => () => {
    choice[key] = value;
    showStacks();
    byId(id).children[position].focus();
  };
  byId(id).replaceChildren(...options.map(([value, label], at) => button(choice[key] === value, choose(value, at), label)));
}

function showStacks() {
  const offered = Object.keys(VIEWS).filter((name) => choice.process[VIEWS[name].source]);
  byId("stacks").hidden = !offered.length;
  flame.tree = null;
  if (!offered.length) return;
  if (!offered.includes(choice.view)) choice.view = offered[0];
  showSwitch("views", "view", offered.map((name) => [name, VIEWS[name].label]));
  showSwitch("directions", "inverted",
      [[false, "From the root"], [true, VIEWS[choice.view].inward ?? "From the caller"]]);

  const source = choice.process[VIEWS[choice.view].source];
  const figures = {values: [], ...source[choice.view]};
  const figure = (value) => source.mark + (choice.view === "growth" ? rateText : sizeText)(value);
  const byCaller = new CallTree(source, figures, true);
  flame.show(choice.inverted ? byCaller : new CallTree(source, figures, false), choice.process.title, figure);
  showCallers(byCaller);
}

function showRssChange({rssChange, rssParts}) {
  const largest = Math.max(1, ...rssParts.map(({bytes}) => Math.abs(bytes)));
  byId("rss-panel").hidden = !rssParts.length;
  byId("rss-change").textContent = `RSS changed by ${rssChange}`;
  byId("rss-parts").replaceChildren(...rssParts.map(({bytes, figure, name, meaning}) => {
    const cells = [element("span", "", name), element("b", "", figure), meter(Math.abs(bytes) / largest)];
    return Object.assign(element("div", bytes < 0 ? "part falling" : "part", ...cells), {title: meaning});
  }));
}

function showFindings({findings}) {
  const total = findings.reduce((sum, {bytes}) => sum + bytes, 0);
  const rest = findings.slice(FINDINGS_SHOWN);
  const restText = sizeText(rest.reduce((sum, {bytes}) => sum + bytes, 0));
  byId("findings-panel").hidden = !findings.length;
  byId("findings-rest").textContent = rest.length ? `leaving out ${restText} in ${rest.length} more` : "";
  byId("findings").replaceChildren(...findings.slice(0, FINDINGS_SHOWN).map(({bytes, kind, summary, details}) =>
    element("tr", "", element("td", "figure", sizeText(bytes)), element("td", "bar", meter(bytes / total)),
        element("td", "muted", kind),
        element("td", "finding", summary, ...details.map((detail) => element("div", "muted", detail))))));
}

// The warnings of the chosen process, then those of the others that say something else.
function showWarnings(process) {
  const isOwn = ({text}) => process.warnings.some((own) => own.text === text);
  const shown = [...process.warnings.map((own) => data.warnings.find(({text}) => text === own.text) ?? own),
                 ...data.warnings.filter((warning) => !isOwn(warning))];
  byId("warnings").replaceChildren(...shown.map(({label, text, details, next}) =>
    element("div", "warning", element("div", "", element("b", "", label + ": "), text),
        ...details.map((detail) => element("div", "detail", detail)),
        next && element("div", "", element("b", "", "Next: "), next))));
}

function chooseProcess(position) {
  byId("processes").selectedIndex = position;
  choice.process = data.processes[position];
  showProcess();
}

function overviewPanel({titles, figures, rows, footer}) {
  const cells = (tag, texts) => texts.map((text, column) => element(tag, column < figures ? "number" : "", text));
  const body = rows.map(({process, cells: texts}) => {
    const row = Object.assign(element("tr", "", ...cells("td", texts)), {tabIndex: 0});
    row.onclick = () => chooseProcess(process);
    row.onkeydown = (event) => void (event.key === "Enter" && row.click());
    return row;
  });
  return element("section", "", element("table", "", element("thead", "", element("tr", "", ...cells("th", titles))),
      element("tbody", "", ...body)), ...footer.map((text) => element("div", "muted", text)));
}

function showProcess() {
  const {process} = choice;
  const {heap} = process;
  document.title = process.title + " - heaptap";
  byId("title").textContent = process.title;
  byId("command").textContent = process.command;
  const badges = [process.state, ...process.details, heap?.allocator].filter(Boolean);
  byId("badges").replaceChildren(...badges.map((text) => element("span", "badge", text)));
  if (heap) byId("badges").append(element("span", heap.mark ? "badge estimate" : "badge", heap.caveats));
  byId("cards").replaceChildren(...process.cards.map(([label, figure, error, footnote]) =>
    element("div", "card", label, element("div", "", element("b", "", figure), error), footnote)));
  const remarks = [...process.remarks, ...process.censusCaveats, ...data.remarks];
  byId("remarks").replaceChildren(...remarks.map((text) => element("li", "", text)));
  byId("before").textContent = process.before && `Before: ${process.before}.`;
  showWarnings(process);
  showFindings(process);
  showRssChange(process);
  timeline.show(process.timeline, heap?.mark ?? "");
  showStacks();
}

function redraw() {
  timeline.draw();
  flame.draw();
}

function handleKey(event) {
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
  } else if (event.key === "Escape" && flame.tree) {
    flame.search ? find("") : flame.zoom(flame.tree.root);
  }
}

byId("time").textContent = "Snapshot of " + data.time;
for (const {title, state, cards} of data.processes) {
  byId("processes").append(new Option(`${title}, ${state}: ${cards[0][0]} ${cards[0][1]}`));
}
byId("processes").hidden = data.processes.length < 2;
byId("processes").onchange = ({target}) => chooseProcess(target.selectedIndex);
byId("overviews").replaceChildren(...data.overviews.map(overviewPanel));
byId("search").oninput = ({target}) => find(target.value);
byId("reset").onclick = () => flame.zoom(flame.tree.root);
addEventListener("keydown", handleKey);
addEventListener("resize", redraw);
matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
if (choice.process) {
  showProcess();
} else {
  byId("title").textContent = "No process was recorded.";
}
