// Puts the page together, and keeps its parts on one selection.

const tasksById = new Map(data.tasks.map((task) => [task.id, task]));
const instancesByTask = Map.groupBy(data.run?.instances ?? [], (instance) => instance.taskId);

function showHeading() {
  const { run, diagnostics } = data;
  const tally = (items, key) => [...Map.groupBy(items, key)].map(([name, found]) => [name, found.length]);
  const facts = run
    ? [run.id, new Date(run.started * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" })]
    : [data.file, counted(data.tasks.length, "task")];
  document.title = run ? `${data.dagId}: ${run.id}` : data.dagId;
  filled(document.getElementById("heading"), {}, [
    html("h1", {}, data.dagId),
    run && statePill(run.state, run.interrupted ? "interrupted" : run.state),
    facts.map((fact) => html("span", { class: "faint" }, fact)),
    html(
      "span",
      { class: "tally" },
      tally(diagnostics, (diagnostic) => diagnostic.severity).map(([severity, number]) =>
        html("span", { "data-severity": severity }, counted(number, severity)),
      ),
      tally(run?.instances ?? [], (instance) => instance.state).map(([state, number]) =>
        html("span", { "data-state": state }, `${number.toLocaleString("en")} ${state.replaceAll("_", " ")}`),
      ),
    ),
  ]);
}

function select(task, instance = null, shouldReveal = false) {
  const instances = instancesByTask.get(task.id) ?? [];
  const shown = instance ?? instances.find(({ state }) => state === task.state);
  markInGraph(task, shouldReveal);
  markInOverview(shown ?? task);
  showDetails(task, instances, shown, select);
}

showHeading();
const markInOverview = showOverview(select);
const markInGraph = showGraph(select);
const troubled = data.tasks.find(({ state }) => state === "failed") ?? data.tasks.find(({ severity }) => severity);
if (data.tasks.length) select(troubled ?? data.tasks[0], null, Boolean(troubled));
