// Draws the report. Text from the tree enters the page only as text nodes.
"use strict";

/**
 * @typedef {{path?: string, line?: number, message: string}} Reason
 * @typedef {{rule: string, path: string, line: number, message: string}} Movement
 * @typedef {Movement & {class: "logic" | "symbolic", status: string, change: ?string, symbols: string[], arches: string[], chain: Reason[],
 *   caused_by: ?Reason, observed: ?string, reason?: string, help: ?string, config: Object<string, string>}} Finding
 * @typedef {{subsystem: string, logic: number, symbolic: number}} Row
 * @typedef {{revision: string, rows: Row[], total: Row, came: Movement[], went: Movement[], model: Object<string, unknown>}} Census
 */

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {{name: string, findings: Finding[], lines: Object<string, string>, refuted: number, censuses: Census[],
 *   checked: ?string, problems: string[]}} */
const data = JSON.parse(byId("data").textContent ?? "");
const form = /** @type {HTMLFormElement} */ (byId("filters"));
const PAGE = 100;
const COLUMNS = "subsystem blocks logic symbolic dead undead code kconfig kbuild missing confirmed unconfirmed".split(" ");

/** @type {(tag: string, className: string, ...children: (Node | string)[]) => HTMLElement} */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** @type {(finding: Finding) => string} */
const subsystemOf = (finding) => (finding.path.includes("/") ? finding.path.split("/")[0] : "other");

/** @type {(id: string, rows: Row[]) => void} */
function drawChart(id, rows) {
  const longest = Math.max(1, ...rows.map((row) => row.logic + row.symbolic));
  for (const row of rows) {
    const bar = element("div", "bar");
    for (const kind of /** @type {const} */ (["logic", "symbolic"])) {
      const part = bar.appendChild(element("div", kind));
      part.style.width = `${(100 * row[kind]) / longest}%`;
      part.title = `${row[kind]} ${kind}`;
    }
    byId(id).append(element("div", "", row.subsystem), bar, element("div", "dim", `${row.logic} + ${row.symbolic}`));
  }
}

/** @type {() => Row[]} */
function rowsOfFindings() {
  /** @type {Map<string, Row>} */
  const rows = new Map();
  for (const finding of data.findings.filter((finding) => finding.change !== "fixed")) {
    const subsystem = subsystemOf(finding);
    const row = rows.get(subsystem) ?? { subsystem, logic: 0, symbolic: 0 };
    row[finding.class] += 1;
    rows.set(subsystem, row);
  }
  return [...rows.values()].sort((a, b) => b.logic + b.symbolic - a.logic - a.symbolic);
}

/** @type {(census: Census) => void} */
function drawCounts(census) {
  /** @type {(tag: string, cells: unknown[]) => HTMLElement} */
  const line = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", String(cell))));
  const rows = [...census.rows, census.total].map((row) => line("td", COLUMNS.map((column) => Reflect.get(row, column))));
  byId("table").append(element("table", "", line("th", COLUMNS), ...rows));
  const sizes = Object.entries(census.model).flatMap(([name, value]) => (typeof value === "object" ? Object.entries(value ?? {}) : [[name, value]]));
  byId("model").append(`Model: ${sizes.map(([name, value]) => `${String(name).replaceAll("_", " ")} ${value}`).join(", ")}`);
  byId("counts").hidden = false;
}

/** @type {() => void} */
function drawHistory() {
  drawChart("revisions", data.censuses.map((census) => ({ ...census.total, subsystem: census.revision })));
  for (const { revision, came, went } of data.censuses.slice(1)) {
    /** @type {(sign: string, all: Movement[]) => string[]} */
    const lines = (sign, all) => all.map((one) => `${sign} ${one.path}:${one.line}: ${one.message}\n`);
    const summary = element("summary", "", `${revision}: ${came.length} came, ${went.length} went`);
    byId("movements").append(element("details", "", summary, element("pre", "", [...lines("+", came), ...lines("-", went)].join(""))));
  }
  byId("history").hidden = false;
}

/** @type {(reason: Reason, count: number) => HTMLElement} */
function excerpt({ path, line = 0, message }, count) {
  const numbers = Array.from({ length: count }, (_, more) => line + more).filter((number) => `${path}:${number}` in data.lines);
  const text = numbers.map((number) => `${String(number).padStart(5)} │ ${data.lines[`${path}:${number}`]}`).join("\n");
  return element("div", "", element("code", "dim", path ? `${path}:${line} ` : ""), message, text && element("pre", "", text));
}

/** @type {(finding: Finding) => HTMLElement} */
function drawFinding(finding) {
  const tags = [finding.rule, finding.class, finding.change, finding.status].filter(Boolean).join(", ");
  const settings = Object.entries(finding.config).map(([name, value]) => `${name}=${value}`).join(" ");
  const notes = [`On ${finding.arches.join(" ")}`, `${finding.status}: ${finding.observed ?? finding.reason}`, settings && `Configuration: ${settings}`, finding.help && `Help: ${finding.help}`];
  return element(
    "details",
    "finding",
    element("summary", "", element("code", "", `${finding.path}:${finding.line}`), ` ${finding.message} `, element("span", "dim", `(${tags})`)),
    excerpt({ ...finding, message: "" }, 4),
    ...[...finding.chain, ...(finding.caused_by ? [finding.caused_by] : [])].map((reason) => excerpt(reason, 1)),
    ...notes.map((note) => element("div", "dim", note ?? "")),
  );
}

/** @type {Object<string, (finding: Finding) => string>} */
const facets = { rule: (f) => f.rule, class: (f) => f.class, status: (f) => f.status, subsystem: subsystemOf };
const haystacks = data.findings.map((f) => `${f.path}:${f.line} ${f.message} ${f.symbols.join(" ")}`.toLowerCase());

/** Only a page's worth is drawn, so that the number of findings hardly matters. @type {(count: number) => void} */
function drawFindings(count) {
  const filters = new FormData(form);
  const words = String(filters.get("text")).toLowerCase().split(/\s+/);
  const chosen = Object.entries(facets).map(([name, of]) => ({ value: filters.get(name), of })).filter(({ value }) => value);
  const matches = data.findings.filter((finding, i) => chosen.every(({ value, of }) => of(finding) === value) && words.every((word) => haystacks[i].includes(word)));
  byId("findings").append(...matches.slice(byId("findings").childElementCount, count).map(drawFinding));
  byId("matches").textContent = `${matches.length} of ${data.findings.length} findings`;
  byId("more").hidden = matches.length <= count;
}

const last = data.censuses.at(-1);
const confirmed = data.findings.filter((finding) => finding.status === "confirmed").length;
document.title = byId("title").textContent = `coroner: ${data.name} ${last?.revision ?? ""}`;
byId("summary").textContent = `${data.findings.length} findings, ${confirmed} confirmed by a build. ${data.refuted} candidates were refuted.`;
drawChart("subsystems", last?.rows ?? rowsOfFindings());
if (last) drawCounts(last);
if (data.censuses.length > 1) drawHistory();

// The address holds the filters, so that a view can be linked to.
const given = new URLSearchParams(location.hash.slice(1));
/** @type {HTMLInputElement} */ (form.firstElementChild).value = given.get("text") ?? "";
for (const [name, of] of Object.entries(facets)) {
  const options = [...new Set(data.findings.map(of))].sort().map((value) => new Option(value, value, false, value === given.get(name)));
  form.append(Object.assign(element("select", "", new Option(`any ${name}`, ""), ...options), { name, ariaLabel: name }));
}
form.onsubmit = (event) => event.preventDefault();
form.oninput = () => {
  history.replaceState(null, "", `#${new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]))}`);
  byId("findings").replaceChildren();
  drawFindings(PAGE);
};
byId("more").onclick = () => drawFindings(byId("findings").childElementCount + 5 * PAGE);
drawFindings(PAGE);

byId("checked").append(data.checked ?? "");
for (const problem of data.problems) byId("problems").append(element("li", "", problem));
byId("skipped").hidden = data.problems.length === 0;
