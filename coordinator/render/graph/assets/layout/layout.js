// Lays a graph out in columns from left to right. It is given sizes and never text, and knows nothing of the page.

const NARROWEST_GAP = 44;
const WIDEST_GAP = 260;
const LOOP_HEIGHT = 24;

// Takes nodes `{id, width, height, group}`, edges `{from, to, labelWidth}`, and groups `{id, parent, width}` with
// each parent before its children and none empty. Gives the rectangle of each node and group, by id, and a route for
// each edge. A route's `curve` is a start and then three points for each cubic Bézier segment.
function layOut(nodes, edges, groups) {
  if (!nodes.length) return { width: 0, height: 0, boxes: new Map(), routes: [] };
  const root = newItem("group", null);
  const byId = new Map();
  for (const { id, parent, width } of groups) byId.set(id, newItem("group", byId.get(parent) ?? root, { width }));
  const frames = [...byId.values()];
  for (const { id, group, width, height } of nodes) {
    byId.set(id, newItem("box", byId.get(group) ?? root, { width, height }));
  }
  const boxes = nodes.map(({ id }) => byId.get(id));
  const allPaths = edges.map(({ from, to, labelWidth }) => ({ from: byId.get(from), to: byId.get(to), labelWidth }));
  const paths = allPaths.filter(({ from, to }) => from !== to);

  breakCycles(boxes, paths);
  assignColumns(boxes, frames, paths);
  paths.forEach(addLanes);
  const items = [...frames, ...boxes, ...paths.flatMap((path) => path.lanes)];
  orderColumns(root, items);
  assignHeights(root, items);
  const columns = measureColumns(root, items);

  const rectangles = new Map([...byId].map(([id, item]) => [id, rectangleOf(item, columns)]));
  return {
    width: columns.at(-1).right + columns.at(-1).closing * GROUP_PADDING,
    height: [...rectangles.values(), ...items].reduce((most, { y, height }) => Math.max(most, y + height), 0),
    boxes: rectangles,
    routes: allPaths.map((path) => (path.lanes ? routeOf(path, columns) : loopOn(rectangleOf(path.from, columns)))),
  };
}

// How many groups, one inside the other, have their `first` or `last` column where this one has.
function nesting(group, end) {
  const inner = group.children.filter((child) => child.rows && child[end] === group[end]);
  return 1 + Math.max(0, ...inner.map((child) => nesting(child, end)));
}

// The left and right of each column. Edges bend only in the gaps, which are wider where they have far to climb.
function measureColumns(root, items) {
  const columns = root.rows.map(() => ({ width: 0, climb: 0, opening: 0, closing: 0, hasBoxes: false }));
  const raise = (column, name, value) => (columns[column][name] = Math.max(columns[column][name], value));
  for (const item of items) {
    if (!item.rows || item.first === item.last) raise(item.first, "width", item.width);
    if (item.rows) raise(item.first, "opening", nesting(item, "first"));
    if (item.rows) raise(item.last, "closing", nesting(item, "last"));
    if (item.kind === "box") columns[item.first].hasBoxes = true;
    for (const next of item.after) raise(item.last, "climb", Math.abs(middleOf(next) - middleOf(item)));
  }
  let x = 0;
  columns.forEach((column, index) => {
    column.left = x + column.opening * GROUP_PADDING;
    column.right = column.left + column.width;
    const narrowest = column.hasBoxes && columns[index + 1]?.hasBoxes ? NARROWEST_GAP : NARROWEST_GAP / 2;
    x = column.right + column.closing * GROUP_PADDING + Math.min(narrowest + Math.round(column.climb / 6), WIDEST_GAP);
  });
  return columns;
}

function rectangleOf(item, columns) {
  const { y, width, height } = item;
  const [left, right] = [columns[item.first].left, columns[item.last].right];
  if (!item.rows) return { x: (left + right - width) / 2, y, width, height };
  const x = left - nesting(item, "first") * GROUP_PADDING;
  return { x, y, width: right + nesting(item, "last") * GROUP_PADDING - x, height };
}

function routeOf({ from, to, lanes, labelWidth, isReversed }, columns) {
  const [start, end] = [rectangleOf(from, columns), rectangleOf(to, columns)];
  const curve = [[start.x + start.width, middleOf(from)]];
  const goTo = (x, y) => {
    const [lastX, lastY] = curve.at(-1);
    if (x !== lastX) curve.push([(lastX + x) / 2, lastY], [(lastX + x) / 2, y], [x, y]);
  };
  const chain = [from, ...lanes, to];
  chain.slice(1).forEach((item, index) => {
    goTo(columns[chain[index].last].right, middleOf(chain[index]));
    goTo(columns[item.first].left, middleOf(item));
  });
  goTo(end.x, middleOf(to));
  const labelColumn = labelWidth && columns[lanes[0].first];
  const labelAt = labelColumn ? [(labelColumn.left + labelColumn.right) / 2, middleOf(lanes[0])] : null;
  return { curve: isReversed ? curve.reverse() : curve, labelAt };
}

function loopOn({ x, y, width }) {
  const [left, right] = [x + width / 3, x + (2 * width) / 3];
  return {
    curve: [
      [right, y],
      [right, y - LOOP_HEIGHT],
      [left, y - LOOP_HEIGHT],
      [left, y],
    ],
    labelAt: null,
  };
}
