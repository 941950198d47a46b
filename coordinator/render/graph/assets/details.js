// The panel about what is selected: a group, or a task with one of its instances and one of its tries.

const MOST_LINKS_UNFOLDED = 12;

function titled(title, ...content) {
  const id = title.toLowerCase().replaceAll(" ", "-");
  return content.flat(Infinity).some(Boolean) && html("section", { id }, html("h3", {}, title), content);
}

function pairs(entries) {
  const rows = entries
    .filter(([, value]) => value)
    .map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]);
  return rows.length > 0 && html("dl", {}, rows);
}

function taskLink(task, select, hasSign = true) {
  const onclick = () => select(task, null, { reveals: true });
  return html("button", { class: "link", onclick }, hasSign && sign(task.state), task.id);
}

function taskLinks(tasks, select) {
  return withArrowKeys(
    html(
      "div",
      { class: "links" },
      tasks.map((task) => taskLink(task, select)),
    ),
  );
}

function relatives(tasks, direction, select) {
  const own = new Set(tasks);
  const direct = new Set(tasks.flatMap((task) => task[direction]).filter((task) => !own.has(task)));
  const further = [...lineage(tasks, direction)].filter((task) => !own.has(task) && !direct.has(task));
  const links = direct.size > 0 && taskLinks([...direct], select);
  return titled(
    direction === "upstream" ? "Upstream" : "Downstream",
    direct.size > MOST_LINKS_UNFOLDED ? folded(`${direct.size} directly`, false, links) : links,
    further.length > 0 &&
      folded(
        `${further.length} more ${direction} of ${direct.size === 1 ? "it" : "those"}`,
        false,
        taskLinks(further, select),
      ),
  );
}

// What the try was given. With no try, or one that kept no record, what the Dag says that it is to be given.
function argumentsOf(task, attempt, select) {
  const origin = (id, ...before) => {
    const producer = tasksById.get(id);
    return id && html("p", { class: "note" }, before, "from ", producer ? taskLink(producer, select, false) : id);
  };
  if (attempt?.arguments) {
    const given = ({ value, note, producer, command }) => [
      value !== null && valueView(value, command),
      note && html("p", { class: "note" }, note),
      origin(producer),
    ];
    return titled("Arguments", pairs(attempt.arguments.map((argument) => [argument.name, given(argument)])));
  }
  const produced = task.edgesIn.flatMap(({ from, types }) =>
    types.map(([name, type]) => [name, origin(from.id, `${type} `)]),
  );
  const literals = task.literals.map(([name, value]) => [name, valueView(value)]);
  const title = data.run?.hasOutline ? "Declared arguments" : "Arguments in the Dag as it is now";
  return titled(data.run ? title : "Arguments", pairs([...produced, ...literals]));
}

function instancePicker(task, chosen, select) {
  const cell = (instance) =>
    html(
      "button",
      {
        class: instance === chosen ? "cell selected" : "cell",
        "data-state": instance.state,
        "data-key": instance.label,
        title: [instance.label, instance.name, spoken(instance.state)].filter(Boolean).join(": "),
        onclick: () => select(task, instance),
      },
      instance.state === "success" ? instance.fate === "rerun" && sign("rerun") : sign(instance.state),
      instance.isNamed ? instance.name : String(instance.index),
    );
  const rank = ({ state, fate }) => (state === "failed" ? 0 : fate === "rerun" ? 1 : 2);
  const failedFirst = task.instances.toSorted((a, b) => rank(a) - rank(b));
  const attributes = { class: "cells", role: "group", "aria-label": "Instances" };
  return (
    task.instances.some(({ index }) => index >= 0) && withArrowKeys(html("div", attributes, failedFirst.map(cell)))
  );
}

function tryPicker(instance, chosen, choose) {
  const row = (attempt, index) => {
    const earlier = instance.tries[index - 1];
    const resume = data.run.resumes.findLast(({ started }) => earlier?.started < started && started <= attempt.started);
    return [
      resume && html("p", { class: "divider" }, resumeNote(resume)),
      html(
        "button",
        {
          class: attempt === chosen ? "try selected" : "try",
          "data-key": `try ${attempt.number}`,
          onclick: () => choose(attempt),
        },
        sign(attempt.state === "up_for_retry" ? "failed" : attempt.state) ?? html("span"),
        html("strong", {}, `try ${attempt.number}`),
        faint(attempt.started && clockTime(attempt.started)),
        html(
          "span",
          { class: "clipped" },
          firstLine(attempt.error) || spoken(attempt.state ?? "only its log was kept"),
        ),
        html("span", { class: "took" }, elapsed(attempt)),
      ),
    ];
  };
  return instance.tries.length > 1 && withArrowKeys(html("div", { class: "tries" }, instance.tries.map(row)));
}

// Why an instance has no try to show, or no new one.
function remarkOn(instance, attempt, select) {
  const note = (...text) => html("div", { class: "remark" }, text);
  if (instance.state === "upstream_failed") {
    const causes = [...lineage([instance.task], "upstream")].filter(({ state }) => state === "failed");
    return note("It did not run, because of a failure upstream.", taskLinks(causes, select));
  }
  if (instance.state === "removed") return note("The run no longer has this instance: a resume dropped it.");
  if (attempt?.isFaked) return note("This try was faked: the task's code did not run.");
  return instance.isKept && note("The latest resume kept this outcome, and did not run it again.");
}

function instanceView(instance, attempt, select, choose) {
  const isLatest = attempt === instance.tries.at(-1);
  const error = attempt?.error || (isLatest && instance.error);
  const named = (entries) => pairs(entries.map(([name, value, command]) => [name, valueView(value, command)]));
  return [
    tryPicker(instance, attempt, choose),
    remarkOn(instance, attempt, select),
    error && html("pre", { class: "error", tabindex: 0, "aria-label": "Error" }, error),
    titled("Runs that it led to", runList(instance.ledTo)),
    titled("Assets that it updated", instance.assets.map(eventCard)),
    argumentsOf(instance.task, attempt, select),
    attempt && titled("Rendered fields", named(attempt.rendered ?? [])),
    isLatest && instance.result && titled("Result", valueView(...instance.result)),
    isLatest && titled("Other XComs", named(instance.xcoms)),
    attempt && titled("Log", logView(attempt)),
  ];
}

function headline(title, ...facts) {
  return html("div", { class: "headline" }, html("h2", { tabindex: -1 }, title), facts);
}

function groupView(group, select) {
  return [
    headline(
      group.id,
      !group.id.endsWith(group.label) && html("span", { class: "map-name" }, group.label),
      group.state && statePill(group.state, group.outcome),
      faint(group.isMapped ? "mapped task group" : "task group"),
    ),
    titled("Members", taskLinks(group.tasks, select)),
    ["upstream", "downstream"].map((direction) => relatives(group.tasks, direction, select)),
  ];
}

function taskView(task, instance, attempt, select) {
  const choose = (other) => showDetails(task, instance, select, other);
  return [
    headline(
      instance?.label ?? task.id,
      [task.label, instance?.name].map((name) => name && html("span", { class: "map-name" }, name)),
      instance && statePill(instance.state),
      runnerTag(task),
      instance && faint(timesOf(instance)),
    ),
    task.signature && html("code", { class: "signature" }, task.signature),
    instancePicker(task, instance, select),
    data.diagnostics.filter(({ taskId }) => taskId === task.id).map(diagnosticCard),
    instance ? instanceView(instance, attempt, select, choose) : argumentsOf(task, null, select),
    ["upstream", "downstream"].map((direction) => relatives([task], direction, select)),
    titled(
      "Source",
      pairs([
        ["declared", task.declaredAt],
        ["handler", task.handledAt],
      ]),
    ),
  ];
}

// The panel is built anew each time, so the focus and the scrolling are carried over to it.
function showDetails(node, instance, select, attempt = instance?.tries.at(-1)) {
  const panel = document.getElementById("details");
  const focused = panel.contains(document.activeElement) ? document.activeElement : null;
  const scrolled = panel.querySelector(".cells")?.scrollTop;
  refill(panel, node.isGroup ? groupView(node, select) : taskView(node, instance, attempt, select));
  panel.querySelector(".cells")?.scrollTo(0, scrolled);
  for (const chosen of panel.querySelectorAll(".selected")) scrollWithin(chosen.parentElement, chosen);
  const keyed = /** @type {HTMLElement[]} */ ([...panel.querySelectorAll("[data-key]")]);
  const same = keyed.find(({ dataset }) => dataset.key === focused?.getAttribute("data-key"));
  if (!same) panel.scrollTop = 0;
  if (focused) (same ?? panel.querySelector("h2")).focus();
}
