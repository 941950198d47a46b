// What ties a run to others: the events that started it, the assets that it updated, and the runs that it led to.

const MOST_RUNS_UNFOLDED = 20;

function eventCard({ name, uri, aliases, partition, time, source, extra }) {
  const facts = [
    uri !== name && uri,
    aliases.length > 0 && `as ${aliases.join(", ")}`,
    partition && `partition ${partition}`,
    time > 0 && clockTime(time, { dateStyle: "medium", timeStyle: "medium" }),
    source,
  ];
  return html(
    "div",
    { class: "event" },
    html(
      "p",
      { class: "facts" },
      html("strong", {}, name),
      facts.filter(Boolean).map((fact) => faint(fact)),
    ),
    extra !== null && valueView(extra),
  );
}

// `select` is left out where the instance that led to the run is the one shown.
function runCard({ dagId, runId, state, interrupted, depth, how, origins, failure, command }, select) {
  const link = (instance) =>
    html(
      "button",
      { class: "link", onclick: (event) => select(instance.task, instance, fromList(event)) },
      instance.label,
    );
  return html(
    "div",
    { class: "run", style: { marginLeft: `${Math.min(depth, 6) * 16}px` } },
    html(
      "p",
      { class: "facts" },
      html("strong", {}, sign(state), dagId),
      statePill(state, interrupted ? "interrupted" : spoken(state)),
      faint(`run ${runId}`),
      faint(how),
      select && !depth && origins.slice(0, 3).map((instance) => faint("from ", link(instance))),
    ),
    failure && html("p", { class: "why", "data-state": "failed" }, failure),
    state !== "success" && html("p", { class: "note" }, "Its page: ", html("code", { class: "command" }, command)),
  );
}

// In a long list, those that did not succeed stay in sight.
function runList(runs, select) {
  const isFolded = ({ state }) => runs.length > MOST_RUNS_UNFOLDED && state === "success";
  const cards = (some) => some.map((run) => runCard(run, select));
  const rest = runs.filter(isFolded);
  return [
    cards(runs.filter((run) => !isFolded(run))),
    rest.length > 0 && folded(`${counted(rest.length, "run")} that succeeded`, false, cards(rest)),
  ];
}

// For the heading, so that a run is never all green while one that it led to is not.
function laterRunPills() {
  const byState = Map.groupBy(laterRuns, ({ state }) => state);
  const pill = (state) => statePill(state, `led to ${counted(byState.get(state).length, `${spoken(state)} run`)}`);
  return data.states.filter((state) => state !== "success" && byState.has(state)).map(pill);
}

function relatedNotes({ startedBy }, select) {
  const updated = instances.flatMap(({ assets, label }) =>
    assets.map((event) => ({ ...event, source: `by ${label}` })),
  );
  const note = (id, title, isOpen, content) => Object.assign(folded(title, isOpen, content), { id });
  const events = (id, verb, all, isOpen) =>
    all.length > 0 && note(id, `${verb} ${counted(all.length, "asset event")}`, isOpen, all.map(eventCard));
  return [
    laterRuns.length > 0 &&
      note("led-to", `Led to ${counted(laterRuns.length, "run")}`, true, runList(laterRuns, select)),
    events("started-by", "Started by", startedBy, startedBy.length <= 3),
    events("emitted", "Made", updated, false),
  ];
}
