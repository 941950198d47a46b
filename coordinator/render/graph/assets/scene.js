// Draws the graph with some of its groups collapsed. A node is a task or a group.

const BOX_HEIGHT = 54;
const LONGEST_TITLE = 38;
const LONGEST_LABEL = 32;
const ruler = document.createElement("canvas").getContext("2d");

// `font` names a variable in graph.css.
const fonts = new Map();
function widthOf(text, font) {
  if (!fonts.has(font)) fonts.set(font, getComputedStyle(document.documentElement).getPropertyValue(font));
  ruler.font = fonts.get(font);
  return Math.ceil(ruler.measureText(text).width);
}

// Inside a group, the group's prefix goes without saying.
function titleOf(node) {
  const prefix = groupsOf(node).findLast(({ id }) => node.id.startsWith(`${id}.`))?.id;
  const letters = [...(node.label ?? (prefix ? node.id.slice(prefix.length + 1) : node.id))];
  if (letters.length > LONGEST_TITLE)
    letters.splice(LONGEST_TITLE - KEPT_END - 7, letters.length - LONGEST_TITLE + 1, "…");
  return letters.join("");
}

const captionOf = (node) => (node.isGroup ? counted(node.tasks.length, "task") : node.runner);
const outcomeOf = (node) => (node.state ? `${SIGNS[node.state]} ${node.outcome}` : node.outcome);

function boxWidth(node) {
  const title = widthOf(titleOf(node), "--title-font") + (node.isGroup ? 16 : 0);
  return Math.max(title, widthOf(captionOf(node) + outcomeOf(node), "--caption-font") + 30, 90) + 28;
}

// One line stands for all the edges between two boxes, of which there can be several once a group is collapsed.
function linesBetween(boxOf) {
  const lines = [];
  for (const [from, leaving] of Map.groupBy(data.edges, (edge) => boxOf(edge.from))) {
    for (const [to, edges] of Map.groupBy(leaving, (edge) => boxOf(edge.to))) {
      if (from === to && from.isGroup) continue;
      const labels = [...new Set(edges.map(({ label }) => label).filter(Boolean))];
      const label = labels.join(", ").length > LONGEST_LABEL ? counted(edges.length, "edge") : labels.join(", ");
      lines.push({ from, to, edges, label, labelWidth: label ? widthOf(label, "--label-font") + 4 : 0 });
    }
  }
  return lines;
}

// Gives the layout, with `elements` for its nodes and `lines`, and `boxOf`, the box that shows a node.
function drawScene(collapsed, onClick) {
  const boxOf = (node) => groupsOf(node).find((group) => collapsed.has(group)) ?? node;
  const nodes = [...new Set(data.tasks.map(boxOf))];
  const openGroups = [...new Set(nodes.flatMap(groupsOf))];
  const lines = linesBetween(boxOf);
  const layout = layOut(
    nodes.map((node) => ({ id: node, group: node.group, width: boxWidth(node), height: BOX_HEIGHT })),
    lines,
    openGroups.map((group) => ({
      id: group,
      parent: group.group,
      width: widthOf(titleOf(group), "--title-font") + 20,
    })),
  );
  const frames = openGroups.map((group) => [group, drawFrame(group, layout.boxes.get(group), onClick)]);
  const boxes = nodes.map((node) => [node, drawBox(node, layout.boxes.get(node), onClick)]);
  for (const [index, line] of lines.entries()) line.element = drawLine(line, layout.routes[index]);
  const layers = [frames.map(([, frame]) => frame), lines.map((line) => line.element), boxes.map(([, box]) => box)];
  return {
    ...layout,
    nodes,
    lines,
    boxOf,
    layers,
    elements: new Map(/** @type {[object, Element][]} */ ([...frames, ...boxes])),
  };
}

function drawBox(node, { x, y, width, height }, onClick) {
  const frame = { width, height, rx: 8 };
  const stack = node.isMapped ? 5 : 0;
  const remark = (node.tasks ?? [node]).some((task) => task.ledToFailure) && "led to a run that failed";
  const badge = node.state === "failed" ? node.state : remark ? "led-to-failure" : node.severity;
  return svg(
    "g",
    {
      class: node.isGroup ? "box group" : "box",
      transform: `translate(${x} ${y})`,
      tabindex: -1,
      role: "button",
      "aria-label": [node.id, captionOf(node), node.outcome, remark].filter(Boolean).join(", "),
      "aria-expanded": node.isGroup && "false",
      "data-state": node.state,
      "data-language": node.language,
      "data-severity": node.severity,
      onclick: () => onClick(node),
    },
    svg("title", {}, [node.id, remark].filter(Boolean).join(": ")),
    svg("rect", { class: "halo", x: -4, y: -4 - stack, width: width + 8 + stack, height: height + 8 + stack, rx: 11 }),
    node.isMapped && svg("rect", { class: "frame", x: stack, y: -stack, ...frame }),
    svg("rect", { class: "frame front", ...frame }),
    node.isGroup && svg("path", { class: "chevron", d: "M16,12 l5,5 l-5,5" }),
    svg("text", { class: "title", x: node.isGroup ? 30 : 14, y: 22 }, titleOf(node)),
    !node.isGroup && svg("circle", { class: "dot", cx: 18, cy: 38, r: 4 }),
    svg("text", { class: "caption", x: node.isGroup ? 14 : 27, y: 42 }, captionOf(node)),
    svg("text", { class: "caption outcome", x: width - 14, y: 42 }, outcomeOf(node)),
    badge &&
      svg(
        "g",
        { transform: `translate(${width - 2} 2)` },
        svg("g", { class: `badge ${badge}` }, svg("circle", { r: 9 }), svg("text", { y: 4 }, SIGNS[badge])),
      ),
  );
}

function drawFrame(group, { x, y, width, height }, onClick) {
  return svg(
    "g",
    { class: "cluster", transform: `translate(${x} ${y})` },
    svg("rect", { class: "area", width, height, rx: 10 }),
    svg(
      "g",
      {
        class: "handle",
        role: "button",
        "aria-label": group.id,
        "aria-expanded": "true",
        onclick: () => onClick(group),
      },
      svg("title", {}, `Collapse ${group.id}`),
      svg("rect", { width, height: 32, rx: 10 }),
      svg("path", { class: "chevron", d: "M13,14 l5,5 l5,-5" }),
      svg("text", { class: "title", x: 30, y: 21 }, titleOf(group)),
    ),
  );
}

function drawLine({ edges, label }, { curve: [start, ...rest], labelAt }) {
  const told = ({ from, to, types }) => [`${from.id} → ${to.id}`, ...types.map(([name, type]) => `${name}: ${type}`)];
  const severity = ["error", "warning"].find((each) => edges.some((edge) => edge.severity === each));
  return svg(
    "g",
    { class: "edge", "data-severity": severity },
    svg("title", {}, edges.slice(0, 10).flatMap(told).join("\n")),
    svg("path", { d: `M${start} C${rest.join(" ")}`, "marker-end": "url(#arrow)" }),
    labelAt && svg("text", { x: labelAt[0], y: labelAt[1] - 5 }, label),
  );
}
