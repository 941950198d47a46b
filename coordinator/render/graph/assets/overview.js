// The lists beside the details: what failed, other runs, the resumes, the diagnostics, and the timeline or the tasks.

function markRow(list, row) {
  list.querySelector(".selected")?.classList.remove("selected");
  row?.classList.add("selected");
  if (!list.contains(document.activeElement)) setTabStop(list);
  return row;
}

function taskList(select) {
  const row = (task) =>
    html(
      "button",
      { class: "row", onclick: (event) => select(task, null, fromList(event)) },
      html("span", { class: "who" }, fittedName(task.id)),
      html("code", { class: "faint clipped", title: task.signature }, task.signature),
      html("span", { class: "took" }, runnerTag(task)),
    );
  const rows = new Map(data.tasks.map((task) => [task, row(task)]));
  const list = withArrowKeys(html("div", { class: "rows" }, [...rows.values()]));
  return {
    element: html("div", { id: "tasks" }, html("div", { class: "axis" }, html("h2", {}, "Tasks")), list),
    mark: (task) => markRow(list, rows.get(task)),
    filter: (found) =>
      setTabStop(
        refill(
          list,
          [...found.tasks].map((task) => rows.get(task)),
        ),
      ),
  };
}

function failureList(select) {
  const row = (instance) =>
    html(
      "button",
      { class: "failure", onclick: (event) => select(instance.task, instance, fromList(event)) },
      instanceName(instance),
      html("span", { class: "clipped faint" }, firstLine(instance.error)),
    );
  const rows = new Map(failures.map((instance) => [instance, row(instance)]));
  const list = withArrowKeys(html("div", { id: "failures" }, [...rows.values()]));
  return {
    element: failures.length > 0 && folded(counted(failures.length, "failure"), true, list),
    mark: (_, instance) => markRow(list, rows.get(instance)),
  };
}

function resumeNote(resume) {
  const scope = [
    resume.from.length && `from ${resume.from.join(", ")}`,
    resume.only.length && `only ${resume.only.join(", ")}`,
  ];
  return [`Resumed at ${clockTime(resume.started)}`, ...scope].filter(Boolean).join(", ");
}

function resumeList({ resumes }) {
  const line = (resume) =>
    html(
      "li",
      {},
      resumeNote(resume),
      faint(`: kept ${counted(resume.kept, "instance")} and ran ${resume.ran.toLocaleString("en")}`),
    );
  return resumes.length > 0 && html("ul", { id: "resumes" }, resumes.map(line));
}

function showOverview(select) {
  const { diagnostics, run } = data;
  const section = document.getElementById("overview");
  const failed = failureList(select);
  const main = run ? timeline(select) : taskList(select);
  const hasFew = diagnostics.length <= 3 && !failures.length;
  const notes = html(
    "div",
    { id: "notes" },
    failed.element,
    run && relatedNotes(run, select),
    run && resumeList(run),
    diagnostics.length > 0 &&
      folded(counted(diagnostics.length, "diagnostic"), hasFew, diagnostics.map(diagnosticCard)),
    run?.conf != null && folded("Conf", false, valueView(run.conf)),
    run?.callbacksLog && folded("Log of the Dag's callbacks", false, html("pre", { tabindex: 0 }, run.callbacksLog)),
  );
  refill(section, notes, main.element);
  return {
    mark(task, instance) {
      const [failure, row] = [failed.mark(task, instance), main.mark(task, instance)];
      if (failure) scrollWithin(failure.parentElement, failure);
      if (row) scrollWithin(main.element, row, main.element.firstChild.offsetHeight);
    },
    filter: main.filter,
  };
}
