// The data that html_report.cpp puts into the page. Only the type checker reads this file.

type StringId = number;  // a position in `PageData.strings`
type FrameId = number;   // a position in each column of `PageData.frames`
type SiteId = number;    // a position in each column of a `Source`, and of its figures

type FrameColumn = 'name'|'label'|'place'|'module';
type SeriesKey = 'live'|'rss'|'rate'|'jit'|'images';

interface PageData {
    time: string;
    remarks: string[];
    answers: Answer[];
    warnings: Warning[];
    overviews: Overview[];
    frames: Record<FrameColumn, StringId[]>;  // a label is the name, shortened
    processes: Process[];
    strings: string[];
}

interface Answer {
    process: number;  // the subject, or the process that decided the verdict
    isOfAll: boolean;
    verdict: string;  // empty for a census
    reason: string;
    paragraphs: {part: 'verdict'|'finding'|'detail'|'table'|'fact', label: string, text: string}[];
    findings: Finding[];  // one for each 'finding' paragraph
    resident: {kind: string, bytes: number}[];
}

interface Finding {
    process: number;
    site: SiteId;  // in that process's source `findings`
    kind: string;
    size: string;
    growth: string;
    hasStack: boolean;
    root?: StringId;  // the root that holds it
}

interface Warning {
    label: string;
    text: string;
    details: string[];
    next: string;
}

interface Overview {
    titles: string[];
    figures: number;  // how many of the first columns hold figures
    rows: {process: number, cells: string[]}[];
    footer: string[];
}

interface Process {
    title: string;
    state: string;
    details: string[];
    command: string;
    allocator?: string;
    caveats?: string;
    remarks: string[];
    before: string;
    warnings: Warning[];
    cards: [label: string, figure: string, error: string, footnote: string][];
    timeline?: Timeline;
    rssChange?: string;
    rssParts: {bytes: number, figure: string, name: string, meaning: string}[];
    views: string[];  // candidates for the initial view, best first
    sources: Record<string, Source>;
}

interface Timeline extends Record<SeriesKey, (number | null)[]> {
    start: string;
    interval: number;  // in seconds
    last: Partial<Record<SeriesKey, number>>;
}

/** Stacks of one kind: those of the heap, the pages, the holders or the findings. */
interface Source {
    mark: string;         // the prefix of estimates
    stacks: FrameId[][];  // innermost first
    callerAt: number[];
    cutBy: StringId[];  // why the unwinder stopped; the empty string for a whole stack
    unknownFate?: number[];
    figures: Record<string, Figures>;  // by view
}

interface Figures {
    noun: string;
    none: string;  // the text shown instead of an empty graph
    values?: number[];
    errors?: number[];
    nets?: number[];  // for growth: each site's contribution to its caller's net rate
}
