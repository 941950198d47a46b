// Shows arguments, results and logs. The data names a value by its place in `data.values`.

const MOST_LINES_FOLDED = 8;
const MOST_LETTERS_FOLDED = 600;

function byteSize(bytes) {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 4);
  if (!power) return counted(bytes, "byte");
  return `${Number((bytes / 1024 ** power).toPrecision(3))} ${"KMGT"[power - 1]}iB`;
}

function tableView({ columns, rows, rowCount, columnCount, note }) {
  const align = (index) => ["integer", "float", "decimal"].includes(columns[index][1]) && "number";
  const heading = ([name, type], index) => html("th", { scope: "col", class: align(index) }, name, faint(type));
  const cell = (text, index) => html("td", { class: align(index) }, text ?? html("i", { class: "faint" }, "null"));
  const shown = [
    rows.length > 0 && rows.length < rowCount && counted(rows.length, "row"),
    columns.length < columnCount && counted(columns.length, "column"),
  ].filter(Boolean);
  const table = html(
    "table",
    {},
    html("thead", {}, html("tr", {}, columns.map(heading))),
    html(
      "tbody",
      {},
      rows.map((row) => html("tr", {}, row.map(cell))),
    ),
  );
  return [
    columns.length > 0 && html("div", { class: "table", tabindex: 0, role: "group", "aria-label": "Table" }, table),
    shown.length > 0 && html("p", { class: "note" }, `These are the first ${shown.join(" and ")}.`),
    note && html("p", { class: "note" }, note),
  ];
}

// Of several tables in one value, only the first starts open.
function fileCard({ name, kind, size, path, table }, index) {
  return html(
    "div",
    { class: "file" },
    name && html("strong", {}, name),
    faint([kind, size !== null && byteSize(size)].filter(Boolean).join(", ")),
    table && (index ? folded("Columns and first rows", false, tableView(table)) : tableView(table)),
    path && html("code", { class: "command faint" }, path),
  );
}

function commandNote(text, command) {
  return html(
    "p",
    { class: "note" },
    text,
    command && [" Print it with ", html("code", { class: "command" }, command)],
  );
}

// `command` prints the whole of a value that the page has only the start of.
function valueView(place, command) {
  const { text, files, size, isCut } = data.values[place];
  const lines = text.split("\n");
  const start = lines.slice(0, MOST_LINES_FOLDED).join("\n").slice(0, MOST_LETTERS_FOLDED);
  const body = text && html("pre", { class: "value" }, start);
  const whole = lines.length > MOST_LINES_FOLDED ? counted(lines.length, "line") : counted(text.length, "character");
  const more = `Show ${isCut ? "" : "all "}${whole}`;
  const toggle = ({ target }) => {
    const isOpen = body.classList.toggle("open");
    body.textContent = isOpen ? text : start;
    target.textContent = isOpen ? "Show less" : more;
    target.setAttribute("aria-expanded", isOpen);
  };
  return [
    body,
    start !== text && html("button", { class: "link more", "aria-expanded": "false", onclick: toggle }, more),
    files.map(fileCard),
    isCut && commandNote(`It is ${byteSize(size)}, too much for this page.`, command),
  ];
}

function logView({ log, logCommand }) {
  if (!log) return html("p", { class: "note" }, "It printed nothing.");
  const text = html("pre", { class: "log", tabindex: 0, "aria-label": "Log" }, log);
  requestAnimationFrame(() => (text.scrollTop = text.scrollHeight));
  return [text, logCommand && commandNote("The middle of this log is left out.", logCommand)];
}
