// Puts the page together, and keeps its parts on one selection and one search.

const search = /** @type {HTMLInputElement} */ (document.getElementById("search"));
let selection = { node: null, instance: null };
let onlyMark = null;

function showHeading() {
  const { run } = data;
  document.title = run ? `${data.dagId}: ${run.id}` : data.dagId;
  const facts = run ? runFacts(run) : [data.file, counted(data.tasks.length, "task")];
  refill(
    document.getElementById("heading"),
    html("h1", {}, data.dagId),
    run && statePill(run.state, run.interrupted ? "interrupted" : run.state),
    laterRunPills(),
    facts.filter(Boolean).map((fact) => faint(fact)),
  );
}

function runFacts({ id, state, started, logicalDate, cause, fakes, seconds, wasKilled, resumes, writtenAt }) {
  const hasOwnDate = Math.abs(Date.parse(logicalDate) / 1000 - started) > 1;
  const took =
    state === "running"
      ? `${duration(seconds)} so far, as of ${clockTime(writtenAt)}`
      : `took ${wasKilled ? "at least " : ""}${duration(seconds)}`;
  return [
    id,
    clockTime(started, { dateStyle: "medium", timeStyle: "long" }),
    hasOwnDate && `logical date ${logicalDate.replace("T00:00:00+00:00", "")}`,
    cause && `started by ${cause.taskId ? `the task ${cause.taskId}` : "the assets"} of ${cause.dagId}, ${cause.runId}`,
    fakes.length > 0 && `faked: ${fakes.join(", ")}`,
    took,
    resumes.length > 0 && `resumed ${resumes.length === 1 ? "once" : `${resumes.length} times`}`,
  ];
}

// A button for each state and severity, and for what ran again, which narrows the page to it.
function showTally() {
  const tally = document.getElementById("tally");
  const chip = (mark, text, attributes) => {
    const onclick = ({ currentTarget }) => {
      onlyMark = onlyMark === mark ? null : mark;
      for (const each of tally.children)
        each.setAttribute("aria-pressed", String(each === currentTarget && onlyMark !== null));
      const [first] = targetsOf(filter());
      if (onlyMark && first) select(...first, { reveals: true });
    };
    return html(
      "button",
      { "aria-pressed": "false", onclick, ...attributes },
      html("b", { "aria-hidden": "true" }, SIGNS[mark]),
      text,
    );
  };
  const byState = Map.groupBy(instances, ({ state }) => state);
  const bySeverity = Map.groupBy(data.diagnostics, ({ severity }) => severity);
  const reruns = instances.filter(({ fate }) => fate === "rerun").length;
  refill(
    tally,
    data.states
      .filter((state) => byState.has(state))
      .map((state) =>
        chip(state, `${byState.get(state).length.toLocaleString("en")} ${spoken(state)}`, { "data-state": state }),
      ),
    reruns > 0 && chip("rerun", `${reruns.toLocaleString("en")} rerun`, { "data-state": "rerun" }),
    [...bySeverity].map(([severity, { length }]) =>
      chip(severity, counted(length, severity), { "data-severity": severity }),
    ),
  );
  withArrowKeys(tally);
}

// What Enter steps through: each task that matches or, where only some of its instances do, each of those.
function targetsOf(found) {
  return [...found.tasks].flatMap((task) => {
    const some = task.instances.filter((instance) => found.instances.has(instance));
    return some.length && some.length < task.instances.length ? some.map((each) => [task, each]) : [[task, null]];
  });
}

function filter() {
  const found = matching(search.value, onlyMark);
  const parts = [`${found.tasks.size.toLocaleString("en")} of ${counted(data.tasks.length, "task")}`];
  if (found.instances.size > found.tasks.size) parts.push(counted(found.instances.size, "instance"));
  document.getElementById("count").textContent = found.isFiltered ? parts.join(", ") : "";
  graph.filter(found);
  overview.filter(found);
  return found;
}

function stepThrough(targets, step) {
  const at = targets.findIndex(
    ([task, instance]) => task === selection.node && (!instance || instance === selection.instance),
  );
  const next = targets.at(at < 0 ? Math.min(step, 0) : (at + step) % targets.length);
  if (next) select(...next, { reveals: true, isStep: true });
}

// `node` is a task or a collapsed group. `how` may say that it `reveals` its box, that it `opensDetails`, that it
// `isStep`, one of a series, or that it `followsAddress`.
function select(node, instance = null, how = {}) {
  const shown = instance ?? node.instances?.find(({ state }) => state === node.state);
  selection = { node, instance: shown };
  graph.mark(node, how);
  overview.mark(node, shown);
  showDetails(node, shown, select);
  // Before the page scrolls, so that Back returns to where the reader was.
  if (!how.followsAddress && !node.isGroup) setAddress(shown?.label ?? node.id, how);
  showUnknownAddress();
  if (how.opensDetails) document.getElementById("details").querySelector("h2").focus();
}

function showUnknownAddress() {
  const notice = document.getElementById("unknown");
  notice.hidden = !addressed().isUnknown;
  notice.textContent = `This ${data.run ? "run" : "Dag"} has no ${addressedName()}.`;
}

// What the address names, or else the first thing that went wrong.
function firstSelection() {
  const { task, instance } = addressed();
  if (task) return [task, instance];
  const earliest =
    failures.toSorted((a, b) => a.tries.at(-1)?.ended - b.tries.at(-1)?.ended)[0] ??
    laterRuns.find(({ state }) => state === "failed")?.origins[0];
  const running = data.tasks.find(({ state }) => state === "running");
  return [earliest?.task ?? running ?? data.tasks.find(({ severity }) => severity), earliest];
}

function listen() {
  onAddressChange(() => {
    const [task, instance] = firstSelection();
    select(task ?? data.tasks[0], instance, { reveals: true, followsAddress: true });
  });
  search.oninput = filter;
  search.onkeydown = (event) => {
    if (event.key === "Enter") stepThrough(targetsOf(matching(search.value, onlyMark)), event.shiftKey ? -1 : 1);
    else if (event.key === "ArrowDown") graph.focus();
    else return;
    event.preventDefault();
  };
  addEventListener("keydown", (event) => {
    if (event.target === search || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "/") search.select();
    else if (event.key === "Escape") graph.focus();
    else return;
    event.preventDefault();
  });
}

showHeading();
showTally();
const overview = showOverview(select);
const graph = showGraph(select);
const [firstTask, firstInstance] = firstSelection();
graph.start(firstTask);
if (data.tasks.length) {
  select(firstTask ?? data.tasks[0], firstInstance, { isFirst: true, followsAddress: true });
  listen();
}
