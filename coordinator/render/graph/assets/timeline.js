// The list under the graph: for a run, a bar for each instance, and otherwise each task's signature.

const SHORTEST_PAUSE = 5;

// The stretches in which something ran. The wait before a retry or a resume would otherwise flatten every bar.
function stretches(instances) {
  const merged = [];
  for (const instance of instances) {
    const [start, end] = [instance.started, Math.max(instance.ended ?? 0, instance.started)];
    const last = merged.at(-1);
    if (last && start <= last.end) last.end = Math.max(last.end, end);
    else merged.push({ start, end });
  }
  const busy = merged.reduce((sum, { start, end }) => sum + end - start, 0);
  const found = [];
  for (const stretch of merged) {
    const last = found.at(-1);
    if (last && stretch.start - last.end < Math.max(SHORTEST_PAUSE, busy)) last.end = stretch.end;
    else found.push(stretch);
  }
  return found;
}

function timeScale(instances) {
  const parts = stretches(instances);
  const shown = Math.max(parts.reduce((sum, { start, end }) => sum + end - start, 0), 0.001);
  const gap = shown * 0.08;
  const whole = shown + gap * (parts.length - 1);
  let offset = 0;
  for (const part of parts) {
    part.offset = offset;
    offset += part.end - part.start + gap;
  }
  const power = 10 ** Math.floor(Math.log10(whole / 5));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((each) => each >= whole / 5);
  const percent = (seconds) => `${(seconds / whole) * 100}%`;
  const marks = parts.flatMap((part, index) => {
    const count = Math.max(Math.floor((part.end - part.start) / step + 0.6), 1);
    return Array.from({ length: count }, (_, tick) => ({
      left: percent(part.offset + tick * step),
      isPause: index > 0 && !tick,
      text: tick ? duration(tick * step) : index ? `${duration(part.start - parts[index - 1].end)} later` : "0",
    }));
  });
  const bar = ({ started, ended, state }) => {
    const part = parts.findLast(({ start }) => start <= started);
    const end = ended ?? (state === "running" ? part.end : started);
    return { left: percent(part.offset + started - part.start), width: percent(Math.max(end - started, 0)) };
  };
  return { marks, bar };
}

function timeline(select, rows) {
  const started = data.run.instances.filter((i) => i.started).sort((a, b) => a.started - b.started);
  const scale = timeScale(started);
  const row = (instance) => {
    const task = tasksById.get(instance.taskId);
    const element = html(
      "button",
      { class: "row", "data-state": instance.state, onclick: () => select(task, instance, true) },
      html("span", { class: "name", title: instance.label }, instance.label),
      html(
        "span",
        { class: "track" },
        instance.started
          ? html("span", { class: "bar", title: instance.state, style: scale.bar(instance) })
          : html("span", { class: "idle" }, instance.state.replaceAll("_", " ")),
      ),
      html("span", { class: "faint" }, instance.logs.length > 1 && `try ${instance.logs.length}, `, elapsed(instance)),
    );
    rows.set(instance, element);
    return element;
  };
  const marks = scale.marks.map(({ left, text, isPause }) =>
    html("span", { class: isPause ? "mark pause" : "mark", style: { left } }, text),
  );
  return html(
    "div",
    { id: "timeline" },
    html("div", { class: "axis" }, html("h2", {}, "Timeline"), html("span", { class: "track" }, marks)),
    [...started, ...data.run.instances.filter((instance) => !instance.started)].map(row),
  );
}

function taskList(select, rows) {
  const row = (task) => {
    const element = html(
      "button",
      { class: "row", onclick: () => select(task, null, true) },
      html("span", { class: "name", title: task.id }, task.id),
      html("span", { class: "name faint", title: task.signature }, task.signature),
      runnerTag(task),
    );
    rows.set(task, element);
    return element;
  };
  return html("div", { id: "tasks" }, html("div", { class: "axis" }, html("h2", {}, "Tasks")), data.tasks.map(row));
}

function folded(title, isOpen, content) {
  return html("details", { open: isOpen }, html("summary", {}, title), content);
}

function showOverview(select) {
  const rows = new Map();
  const { diagnostics, run } = data;
  filled(document.getElementById("overview"), {}, [
    diagnostics.length > 0 &&
      folded(counted(diagnostics.length, "diagnostic"), diagnostics.length <= 3, diagnostics.map(diagnosticCard)),
    run?.conf && folded("Conf", false, html("pre", {}, run.conf)),
    run?.callbacksLog && folded("Log of the Dag's callbacks", false, html("pre", {}, run.callbacksLog)),
    run ? timeline(select, rows) : taskList(select, rows),
  ]);
  return (chosen) => {
    rows.forEach((row, each) => row.classList.toggle("selected", each === chosen));
    rows.get(chosen)?.scrollIntoView({ block: "nearest" });
  };
}
