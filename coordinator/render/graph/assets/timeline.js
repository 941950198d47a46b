// The timeline of a run: a row for each instance, with a bar for each of its tries.

const MOST_INSTANCES_UNFOLDED = 8;
const MOST_RERUNS_UNFOLDED = 20;
const MOST_BARS_IN_A_ROW = 400;

const percent = (share) => `${share * 100}%`;
const firstStart = (instance) => instance.tries.find(({ started }) => started)?.started ?? Number.MAX_VALUE;

const rerunsOf = (task) => task.instances.filter(({ fate }) => fate === "rerun");
const fateTag = (fate, text = fate) => html("span", { class: `fate ${fate}` }, text);

function timesOf({ tries }) {
  const timed = tries.filter((attempt) => secondsOf(attempt) !== null);
  if (timed.length === tries.length && tries.length <= 2) return tries.map(elapsed).join(" + ");
  if (timed.length < tries.length)
    return [tries.length > 1 && `try ${tries.length}`, elapsed(tries.at(-1))].filter(Boolean).join(", ");
  const total = duration(timed.reduce((sum, attempt) => sum + secondsOf(attempt), 0));
  return `${tries.length} tries, ${tries.some(({ wasKilled }) => wasKilled) ? "≥ " : ""}${total}`;
}

function timeline(select) {
  const tries = instances.flatMap((instance) => instance.tries).filter(({ started }) => started);
  const scale = timeScale(tries, data.run.resumes);
  const byStart = (a, b) => firstStart(a) - firstStart(b);
  const inDagOrder = data.tasks.flatMap((task) => task.instances);
  const tasks = Map.groupBy(inDagOrder.sort(byStart), (instance) => instance.task);
  const unfolded = new Set();
  const rows = new Map();
  const list = withArrowKeys(html("div", { class: "rows" }));
  let [found, selected] = [matching(""), null];

  function bar(attempt) {
    const [left, right] = [attempt.started, attempt.started + secondsOf(attempt)].map(scale.at);
    const state = attempt.state === "up_for_retry" ? "failed" : attempt.state;
    const title = `try ${attempt.number}: ${spoken(state)} ${elapsed(attempt)}`;
    return html("span", {
      class: "bar",
      "data-state": state,
      title,
      style: { left: percent(left), width: percent(right - left) },
    });
  }

  function track(attempts, state) {
    const started = attempts.filter((attempt) => attempt.started);
    const stride = Math.ceil(started.length / MOST_BARS_IN_A_ROW);
    const bars = started.filter((attempt, index) => index % stride === 0 || attempt.error).map(bar);
    return html("span", { class: "track" }, bars.length ? bars : html("span", { class: "idle" }, spoken(state)));
  }

  function instanceRow(instance, isNested) {
    const tag = instance.state === "removed" ? "removed" : instance.fate;
    const row = html(
      "button",
      {
        class: isNested ? "row nested" : "row",
        "data-state": instance.state,
        onclick: (event) => select(instance.task, instance, fromList(event)),
      },
      instanceName(instance),
      track(instance.tries, instance.state),
      html("span", { class: "took" }, tag && fateTag(tag), timesOf(instance)),
    );
    rows.set(instance, row);
    return row;
  }

  // One row for the many instances of a mapped task. The notable ones stay in sight below it.
  function foldRow(task) {
    const reruns = rerunsOf(task).length;
    const present = task.instances.filter(({ state }) => state !== "removed");
    const toggle = () => {
      if (!unfolded.delete(task)) unfolded.add(task);
      draw();
      rows.get(task).focus();
    };
    const row = html(
      "button",
      { class: "row fold", "data-state": task.state, "aria-expanded": String(unfolded.has(task)), onclick: toggle },
      html(
        "span",
        { class: "who" },
        html("span", { class: "sign" }, unfolded.has(task) ? "▾" : "▸"),
        fittedName(task.id),
      ),
      track(
        task.instances.flatMap((instance) => instance.tries),
        task.state,
      ),
      html(
        "span",
        { class: "took" },
        reruns > 0 && fateTag("rerun", `${reruns.toLocaleString("en")} rerun`),
        counted(present.length, "instance"),
      ),
    );
    rows.set(task, row);
    return row;
  }

  function rowsOf([task, all]) {
    const shown = all.filter((instance) => found.instances.has(instance)).sort((a, b) => a.index - b.index);
    if (shown.length <= MOST_INSTANCES_UNFOLDED || shown.length < all.length)
      return shown.map((each) => instanceRow(each));
    const reruns = rerunsOf(task);
    const notable = new Set([selected, ...(reruns.length < all.length ? reruns.slice(0, MOST_RERUNS_UNFOLDED) : [])]);
    const isNotable = (each) => unfolded.has(task) || notable.has(each) || ["failed", "running"].includes(each.state);
    return [foldRow(task), shown.filter(isNotable).map((each) => instanceRow(each, true))];
  }

  function draw() {
    rows.clear();
    refill(list, [...tasks].map(rowsOf));
    markRow(list, rows.get(selected));
  }

  function mark(instance) {
    selected = instance;
    if (found.instances.has(instance) && !rows.has(instance)) draw();
    return markRow(list, rows.get(instance));
  }

  const lines = scale.cuts.map(({ at, resume, text }) =>
    html("span", { class: resume ? "cut resume" : "cut", title: text, style: { left: percent(at) } }),
  );
  const backdrop = html("div", { class: "backdrop" }, html("span", { class: "track" }, lines));
  draw();
  return {
    element: html("div", { id: "timeline" }, timeAxis(scale), html("div", { class: "chart" }, backdrop, list)),
    mark: (_, instance) => mark(instance),
    filter(matches) {
      found = matches;
      draw();
    },
  };
}

function timeAxis(scale) {
  const track = html("span", { class: scale.cuts.length ? "track with-cuts" : "track" });
  const label =
    (kind) =>
    ({ at, text, isFlipped }) => {
      const style = isFlipped ? { right: percent(1 - at) } : { left: percent(at) };
      return html("span", { class: `mark ${kind}${isFlipped ? " flipped" : ""}`, style }, text);
    };
  new ResizeObserver(() => {
    const width = track.clientWidth;
    refill(
      track,
      withoutOverlaps(scale.cuts, width, (cut) => cut.resume, true).map(label("pause")),
      withoutOverlaps(scale.ticks(width), width, (tick) => tick.isStart, false).map(label("tick")),
    );
  }).observe(track);
  const total = `${data.run.wasKilled ? "≥ " : ""}${duration(data.run.seconds)} in all`;
  return html("div", { class: "axis" }, html("h2", {}, "Timeline"), track, html("span", { class: "took" }, total));
}
