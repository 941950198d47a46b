// The graph as a control: what is collapsed, selected and found, and how the keyboard moves through it.

const MOST_TASKS_UNFOLDED = 30;
const TALLEST_BAND = 280;

function showGraph(select) {
  const section = document.getElementById("graph");
  const arrow = svg(
    "marker",
    { id: "arrow", markerUnits: "userSpaceOnUse", markerWidth: 9, markerHeight: 8, refX: 8, refY: 4, orient: "auto" },
    svg("path", { d: "M0,0 L9,4 L0,8 z" }),
  );
  const stage = svg("g", { id: "scene" });
  const canvas = svg(
    "svg",
    // Chromium would make it a stop for Tab, because it listens for the focus.
    { role: "application", tabindex: -1, "aria-label": "Tasks. The arrow keys follow edges." },
    svg("defs", {}, arrow),
    stage,
  );
  section.prepend(canvas);

  const groups = data.groups.filter((group) => group.tasks.length);
  const collapsed = new Set(data.tasks.length > MOST_TASKS_UNFOLDED ? groups : []);
  const view = camera(canvas, stage, () => scene);
  const groupsButton = document.getElementById("groups");
  let [scene, selected, showsLineage, found] = [null, null, false, matching("")];
  // The boxes among which the last step along an edge chose.
  let branches = [];

  function redraw() {
    const choose = (task) => select(task, null, { opensDetails: isNarrow() });
    scene = drawScene(collapsed, (node) => (node.isGroup ? toggle(node) : choose(node)));
    refill(stage, scene.layers);
    branches = [];
    groupsButton.textContent = collapsed.size ? "Expand all" : "Collapse all";
    markSelection();
  }

  // The tasks whose upstream and downstream stand out. In a search they are a match: the selected one, or the only one.
  function focalTasks() {
    const own = showsLineage ? (selected.tasks ?? [selected]) : [];
    if (!found.isFiltered || own.some((task) => found.tasks.has(task))) return own;
    return found.tasks.size === 1 ? [...found.tasks] : [];
  }

  function markSelection() {
    const chosen = selected && scene.boxOf(selected);
    const own = new Set(focalTasks());
    const matches = new Set([...found.tasks].map(scene.boxOf));
    stage.classList.toggle("filtered", found.isFiltered);
    stage.classList.toggle("with-lineage", showsLineage);
    const ownBoxes = new Set([...own].map(scene.boxOf));
    for (const direction of ["upstream", "downstream"]) {
      const related = lineage([...own], direction);
      const boxes = new Set([...related].map(scene.boxOf));
      const end = direction === "upstream" ? "to" : "from";
      const isOnTheWay = (edge) => own.has(edge[end]) || related.has(edge[end]);
      for (const node of scene.nodes)
        scene.elements.get(node).classList.toggle(direction, !ownBoxes.has(node) && boxes.has(node));
      for (const line of scene.lines) line.element.classList.toggle(direction, line.edges.some(isOnTheWay));
    }
    const tabStop = scene.nodes.includes(chosen) ? chosen : scene.nodes[0];
    for (const node of scene.nodes) {
      scene.elements.get(node).classList.toggle("selected", node === chosen);
      scene.elements.get(node).classList.toggle("unmatched", !matches.has(node));
      scene.elements.get(node).tabIndex = node === tabStop ? 0 : -1;
    }
  }

  function toggle(group) {
    const before = scene.boxes.get(group);
    const hadFocus = canvas.contains(document.activeElement);
    if (!collapsed.delete(group)) collapsed.add(group);
    redraw();
    view.hold(before, scene.boxes.get(group));
    const inside = scene.nodes.filter((node) => node === group || groupsOf(node).includes(group));
    const first = inside.reduce((a, b) => (scene.boxes.get(b).x < scene.boxes.get(a).x ? b : a));
    const next = inside.find((node) => node === scene.boxOf(selected) || node.state === "failed") ?? first;
    select(next, null, { reveals: true, isStep: true });
    if (hadFocus) focus();
  }

  function focus() {
    scene.elements.get(scene.boxOf(selected)).focus({ preventScroll: true });
  }

  // Left and right go along an edge. Up and down go through the other edges that could have been taken, or else
  // through the column.
  function neighbour(node, key) {
    const box = (each) => scene.boxes.get(each);
    const fromTop = (nodes) => nodes.toSorted((a, b) => box(a).y - box(b).y || box(a).x - box(b).x);
    if (key === "ArrowLeft" || key === "ArrowRight") {
      const [near, far] = key === "ArrowRight" ? ["from", "to"] : ["to", "from"];
      const ends = scene.lines.filter((line) => line[near] === node).map((line) => line[far]);
      const distance = (each) => Math.hypot(box(each).x - box(node).x, box(each).y - box(node).y);
      if (ends.length) branches = fromTop(ends);
      return ends.toSorted((a, b) => distance(a) - distance(b))[0];
    }
    const middle = (each) => box(each).x + box(each).width / 2;
    const column = fromTop(scene.nodes.filter((each) => middle(each) === middle(node)));
    const after = (list) => list.includes(node) && list[list.indexOf(node) + (key === "ArrowDown" ? 1 : -1)];
    return after(branches) || after(column);
  }

  canvas.addEventListener("keydown", (event) => {
    // After a click beside the boxes, the canvas itself has the focus.
    const node = scene.nodes.find((each) => scene.elements.get(each) === event.target) ?? scene.boxOf(selected);
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key.startsWith("Arrow")) {
      select(neighbour(node, event.key) ?? node, null, { reveals: true, isStep: true });
      focus();
    } else if (["Enter", " "].includes(event.key)) {
      if (node.isGroup) toggle(node);
      else select(node, null, { opensDetails: true });
    } else if (event.key === "Backspace" && node.group) toggle(node.group);
    else if (["+", "=", "-"].includes(event.key)) view.zoom(event.key === "-" ? 1 / 1.4 : 1.4);
    else return;
    event.preventDefault();
  });
  canvas.addEventListener("focusin", ({ target }) => {
    const node = scene.nodes.find((each) => scene.elements.get(each) === target);
    if (node && target.matches(":focus-visible")) view.reveal(scene.boxes.get(node));
  });
  canvas.addEventListener("click", ({ target }) => {
    if (target !== canvas) return;
    showsLineage = false;
    markSelection();
  });
  groupsButton.hidden = !groups.length;
  groupsButton.onclick = () => {
    if (collapsed.size) collapsed.clear();
    else for (const group of groups) collapsed.add(group);
    redraw();
    view.fit();
    if (selected.isGroup) select(selected.tasks[0]);
  };
  document.getElementById("zoom-in").onclick = () => view.zoom(1.4);
  document.getElementById("zoom-out").onclick = () => view.zoom(1 / 1.4);
  document.getElementById("fit").onclick = view.fit;

  // Says whether there was anything to open.
  const openAround = (node) => groupsOf(node).filter((group) => collapsed.delete(group)).length > 0;

  return {
    // Opens at a task, if one is given. A long, low graph gets a band across the whole page.
    start(task) {
      if (task) openAround(task);
      redraw();
      const scaleIn = (width) => Math.min((width - 2 * MARGIN) / scene.width, LARGEST_FIT);
      const heightIn = (width) => scene.height * Math.max(scaleIn(width), REVEALING_SCALE) + 2 * TOOLS_HEIGHT + 24;
      const isCramped = scaleIn(section.clientWidth) < SMALLEST_READABLE;
      if (!collapsed.size) {
        document.body.classList.toggle("with-band", isCramped && heightIn(innerWidth) <= TALLEST_BAND);
        section.style.setProperty("--wanted-height", `${heightIn(section.clientWidth)}px`);
      }
      view.fit();
      if (task) view.reveal(scene.boxes.get(task));
    },
    mark(node, { reveals = false, isFirst = false }) {
      [selected, showsLineage] = [node, !isFirst];
      if (reveals && openAround(node)) redraw();
      else markSelection();
      if (reveals) view.reveal(scene.boxes.get(node));
    },
    filter(matches) {
      found = matches;
      markSelection();
    },
    focus,
  };
}
