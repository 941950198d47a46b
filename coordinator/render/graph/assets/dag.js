// The page's data, joined up: each task gets its group, edges and instances, and each group its tasks.

const data = JSON.parse(document.getElementById("data").textContent);
const tasksById = new Map(data.tasks.map((task) => [task.id, task]));
const groupsById = new Map(data.groups.map((group) => [group.id, group]));
const instances = data.run?.instances ?? [];
const failures = instances.filter(({ state }) => state === "failed");
const laterRuns = data.run?.ledTo ?? [];

// The groups that hold a task or a group, outermost first.
function groupsOf(node) {
  return node.group ? [...groupsOf(node.group), node.group] : [];
}

for (const node of [...data.groups, ...data.tasks]) node.group = groupsById.get(node.group);
for (const group of data.groups) Object.assign(group, { isGroup: true, tasks: [] });
for (const task of data.tasks) {
  Object.assign(task, { upstream: [], downstream: [], edgesIn: [], instances: [] });
  for (const group of groupsOf(task)) group.tasks.push(task);
}
for (const edge of data.edges) {
  Object.assign(edge, { from: tasksById.get(edge.upstream), to: tasksById.get(edge.downstream) });
  edge.from.downstream.push(edge.to);
  edge.to.upstream.push(edge.from);
  edge.to.edgesIn.push(edge);
}
for (const instance of instances) {
  instance.task = tasksById.get(instance.taskId);
  instance.task.instances.push(instance);
  Object.assign(instance, { fate: fateOf(instance), ledTo: [] });
}
for (const run of laterRuns) {
  run.origins = run.origins.map((place) => instances[place]);
  for (const instance of run.origins) {
    instance.ledTo.push(run);
    instance.task.ledToFailure ||= run.state === "failed";
  }
}

// "kept" or "rerun", as the latest resume treated it.
function fateOf(instance) {
  const resume = data.run.resumes.at(-1);
  if (!resume || instance.state === "removed") return null;
  if (instance.isKept) return "kept";
  const since = instance.tries.filter(({ started }) => started >= resume.started);
  return since.length > 0 && since.length < instance.tries.length ? "rerun" : null;
}

// Every task that is "upstream" or "downstream" of these, nearest first.
function lineage(tasks, direction) {
  const found = new Set(tasks.flatMap((task) => task[direction]));
  for (const task of found) for (const next of task[direction]) found.add(next);
  return found;
}

// The tasks and instances that have some text in their name or their group's, and that have a mark: a state, the
// severity of a diagnostic, or "rerun".
function matching(text, mark) {
  const has = (name) => name?.toLowerCase().includes(text.trim().toLowerCase());
  const named = new Set(
    data.tasks.filter((task) => [task, ...groupsOf(task)].some(({ id, label }) => has(id) || has(label))),
  );
  const fits = (...marks) => !mark || marks.includes(mark);
  const found = instances.filter(
    ({ task, label, name, state, fate }) =>
      (named.has(task) || has(label) || has(name)) && fits(state, fate, task.severity),
  );
  const withInstances = new Set(found.map(({ task }) => task));
  const tasks = data.tasks.filter(
    (task) => withInstances.has(task) || (named.has(task) && fits(task.state, task.severity)),
  );
  return { isFiltered: Boolean(text.trim() || mark), tasks: new Set(tasks), instances: new Set(found) };
}
