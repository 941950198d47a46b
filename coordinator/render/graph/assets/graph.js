// Draws the graph at the coordinates that it was given, and lets it be moved, zoomed and searched.

const MARGIN = 32;
const SMALLEST_READABLE = 0.6;
const SMALLEST_WITH_TEXT = 0.35;

function drawBox(task, select) {
  const [width, height] = [task.width, data.size.boxHeight];
  const frame = { width, height, rx: 8 };
  return svg(
    "g",
    {
      class: "box",
      transform: `translate(${task.x - width / 2} ${task.y - height / 2})`,
      tabindex: 0,
      role: "button",
      "data-state": task.state,
      "data-language": task.language,
      "data-severity": task.severity,
      onclick: () => select(task),
      onkeydown: (event) => ["Enter", " "].includes(event.key) && select(task, null, true),
    },
    svg("title", {}, task.id),
    task.isMapped && svg("rect", { class: "frame", x: 5, y: -5, ...frame }),
    svg("rect", { class: "frame front", ...frame }),
    svg("text", { class: "title", x: 14, y: 22 }, task.title),
    svg("circle", { class: "dot", cx: 18, cy: 38, r: 4 }),
    svg("text", { class: "caption", x: 27, y: 42 }, task.runner),
    svg("text", { class: "caption outcome", x: width - 14, y: 42 }, task.outcome),
    task.severity && [
      svg("circle", { class: "badge", cx: width - 2, cy: 2, r: 9 }),
      svg("text", { class: "badge-text", x: width - 2, y: 6 }, "!"),
    ],
  );
}

function drawEdge(edge) {
  const [start, ...rest] = edge.curve;
  const carried = edge.arguments.map(([name, type]) => `${name}: ${type}`);
  return svg(
    "g",
    { class: "edge", "data-severity": edge.severity },
    svg("title", {}, [`${edge.upstream} → ${edge.downstream}`, ...carried].join("\n")),
    start && svg("path", { d: `M${start} C${rest.join(" ")}`, "marker-end": "url(#arrow)" }),
    edge.labelAt && svg("text", { x: edge.labelAt[0], y: edge.labelAt[1] + 4 }, edge.label),
  );
}

function camera(canvas, scene) {
  let [x, y, scale] = [0, 0, 1];
  const frame = () => canvas.getBoundingClientRect();
  const fitting = () =>
    Math.min((frame().width - 2 * MARGIN) / data.size.width, (frame().height - 2 * MARGIN) / data.size.height, 1.15);

  function move(toX, toY, toScale = scale) {
    [x, y, scale] = [toX, toY, toScale];
    scene.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    scene.classList.toggle("far", scale < SMALLEST_WITH_TEXT);
  }

  function centre(atX, atY, toScale) {
    move(frame().width / 2 - atX * toScale, frame().height / 2 - atY * toScale, toScale);
  }

  function zoom(factor, aboutX = frame().width / 2, aboutY = frame().height / 2) {
    const ratio = Math.min(Math.max(scale * factor, fitting() / 2), 3) / scale;
    move(aboutX - (aboutX - x) * ratio, aboutY - (aboutY - y) * ratio, scale * ratio);
  }

  function reveal(task) {
    const [left, top] = [x + (task.x - task.width / 2) * scale, y + task.y * scale];
    const isWithin = left > 0 && left + task.width * scale < frame().width && top > 0 && top < frame().height;
    if (!isWithin || scale < SMALLEST_READABLE) centre(task.x, task.y, Math.max(scale, 0.8));
  }

  canvas.addEventListener("pointermove", (event) => {
    if (event.buttons === 1) move(x + event.movementX, y + event.movementY);
  });
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    // A pinch on a touchpad arrives as a wheel with Ctrl, in much smaller steps.
    const factor = Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002));
    zoom(factor, event.clientX - frame().left, event.clientY - frame().top);
  }, { passive: false });
  return { zoom, reveal, fit: () => centre(data.size.width / 2, data.size.height / 2, fitting()) };
}

function showGraph(select) {
  const boxes = new Map(data.tasks.map((task) => [task, drawBox(task, select)]));
  const edges = new Map(data.edges.map((edge) => [edge, drawEdge(edge)]));
  const arrow = svg(
    "marker",
    { id: "arrow", markerUnits: "userSpaceOnUse", markerWidth: 9, markerHeight: 8, refX: 8, refY: 4, orient: "auto" },
    svg("path", { d: "M0,0 L9,4 L0,8 z" }),
  );
  const scene = svg("g", {}, [...edges.values()], [...boxes.values()]);
  const canvas = svg("svg", {}, svg("defs", {}, arrow), scene);
  const section = document.getElementById("graph");
  const widthScale = Math.min(section.clientWidth / (data.size.width + 2 * MARGIN), 1.15);
  section.style.height = `clamp(190px, ${data.size.height * widthScale + 4 * MARGIN}px, 48vh)`;
  section.prepend(canvas);

  const view = camera(canvas, scene);
  document.getElementById("zoom-in").onclick = () => view.zoom(1.4);
  document.getElementById("zoom-out").onclick = () => view.zoom(1 / 1.4);
  document.getElementById("fit").onclick = view.fit;
  view.fit();

  const search = document.getElementById("search");
  const matches = (task) => task.id.toLowerCase().includes(search.value.trim().toLowerCase());
  let selected = null;
  search.oninput = () => boxes.forEach((box, task) => box.classList.toggle("dimmed", !matches(task)));
  search.onkeydown = (event) => {
    const found = event.key === "Enter" ? data.tasks.filter(matches) : [];
    if (found.length) select(found[(found.indexOf(selected) + 1) % found.length], null, true);
  };

  return (task, shouldReveal) => {
    selected = task;
    boxes.forEach((box, each) => box.classList.toggle("selected", each === task));
    edges.forEach((line, edge) => line.classList.toggle("selected", [edge.upstream, edge.downstream].includes(task.id)));
    if (shouldReveal) view.reveal(task);
  };
}
