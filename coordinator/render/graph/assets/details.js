// The panel about the selected task, and about one of its instances.

function titled(title, ...content) {
  return [html("h3", {}, title), content];
}

function pairs(entries) {
  const rows = entries.filter(([, value]) => value).map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]);
  return rows.length > 0 && html("dl", {}, rows);
}

function inputs(task, select) {
  const fromTasks = data.edges
    .filter((edge) => edge.downstream === task.id)
    .flatMap((edge) => {
      const link = () =>
        html("button", { class: "link", onclick: () => select(tasksById.get(edge.upstream), null, true) }, edge.upstream);
      return edge.arguments.map(([name, type]) => [name, [type, html("span", { class: "faint" }, " from "), link()]]);
    });
  const table = pairs([...fromTasks, ...task.literals]);
  return table && titled("Arguments", table);
}

function instancePicker(task, instances, chosen, select) {
  const cell = (instance) =>
    html(
      "button",
      {
        class: instance === chosen ? "cell selected" : "cell",
        "data-state": instance.state,
        title: `${instance.label}: ${instance.state}`,
        onclick: () => select(task, instance),
      },
      String(instance.index),
    );
  return instances.some(({ index }) => index >= 0) && html("div", { class: "cells" }, instances.map(cell));
}

function logViewer(instance) {
  const text = html("pre", { class: "log", tabindex: 0 });
  const buttons = instance.logs.map((_, index) => html("button", { onclick: () => show(index) }, `try ${index + 1}`));
  function show(index) {
    buttons.forEach((button, each) => button.classList.toggle("selected", each === index));
    text.classList.toggle("faint", !instance.logs[index]);
    text.textContent = instance.logs[index] || "It printed nothing.";
    requestAnimationFrame(() => (text.scrollTop = text.scrollHeight));
  }
  show(instance.logs.length - 1);
  return titled(["Log", buttons.length > 1 && html("span", { class: "tries" }, buttons)], text);
}

function outcomeOf(instance) {
  return [
    instance.error && html("pre", { class: "error" }, instance.error),
    instance.logs.length > 0 && logViewer(instance),
    instance.result && titled("Result", html("pre", { class: "result" }, instance.result)),
    instance.xcoms.length > 0 && titled("Other XComs", pairs(instance.xcoms)),
  ];
}

function showDetails(task, instances, instance, select) {
  const panel = document.getElementById("details");
  const places = pairs([["declared", task.declaredAt], ["handler", task.handledAt]]);
  const scrolled = panel.querySelector(".cells")?.scrollTop;
  panel.replaceChildren();
  filled(panel, {}, [
    html(
      "div",
      { class: "headline" },
      html("h2", {}, instance?.label ?? task.id),
      instance && statePill(instance.state),
      runnerTag(task),
      instance && html("span", { class: "faint" }, elapsed(instance)),
    ),
    task.signature && html("code", { class: "signature" }, task.signature),
    instancePicker(task, instances, instance, select),
    data.diagnostics.filter((diagnostic) => diagnostic.task_id === task.id).map(diagnosticCard),
    instance && outcomeOf(instance),
    inputs(task, select),
    places && titled("Source", places),
  ]);
  panel.querySelector(".cells")?.scrollTo(0, scrolled);
  panel.querySelector(".cell.selected")?.scrollIntoView({ block: "nearest" });
}
