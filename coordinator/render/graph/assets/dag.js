// The page's data, joined up: each task gets its group, edges and instances, and each group its tasks.

const data = JSON.parse(document.getElementById("data").textContent);
const tasksById = new Map(data.tasks.map((task) => [task.id, task]));
const groupsById = new Map(data.groups.map((group) => [group.id, group]));
const instances = data.run?.instances ?? [];
const failures = instances.filter(({ state }) => state === "failed");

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
}

// Every task that is "upstream" or "downstream" of these, nearest first.
function lineage(tasks, direction) {
  const found = new Set(tasks.flatMap((task) => task[direction]));
  for (const task of found) for (const next of task[direction]) found.add(next);
  return found;
}

// The tasks and instances that have some text in their name, and that are in a state or have such a diagnostic.
function matching(text, mark) {
  const has = (name) => name?.toLowerCase().includes(text.trim().toLowerCase());
  const fits = (task, state) => !mark || mark === state || mark === task.severity;
  const found = instances.filter((each) => (has(each.label) || has(each.name)) && fits(each.task, each.state));
  const withInstances = new Set(found.map(({ task }) => task));
  const tasks = data.tasks.filter((task) => withInstances.has(task) || (has(task.id) && fits(task, task.state)));
  return { isFiltered: Boolean(text.trim() || mark), tasks: new Set(tasks), instances: new Set(found) };
}
