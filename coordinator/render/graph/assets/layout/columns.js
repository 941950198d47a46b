// The first step of the layout: puts boxes in columns, and gives each edge lanes through the columns that it passes.
//
// Boxes, lanes and groups are all items. An item reaches from its `first` column to its `last` at one height, inside
// its `parent`. `before` and `after` are the items in the neighbouring columns to which an edge joins it.

const LABEL_HEIGHT = 18;
const GROUP_TIGHTNESS = 2;

function newItem(kind, parent, fields = {}) {
  /** @type {Record<string, any>} */
  const item = { kind, parent, first: Infinity, last: -1, width: 0, height: 0, before: [], after: [], ...fields };
  if (kind === "group") item.children = [];
  parent?.children.push(item);
  return item;
}

// The groups around an item, innermost first.
function groupsAround(item) {
  return item.parent ? [item.parent, ...groupsAround(item.parent)] : [];
}

// Turns round the fewest edges that a depth-first walk needs to. A collapsed group can close a cycle in a sound Dag.
function breakCycles(boxes, paths) {
  const leaving = Map.groupBy(paths, (path) => path.from);
  const [seen, open] = [new Set(), new Set()];
  const stack = [];
  const enter = (box) => {
    seen.add(box);
    open.add(box);
    stack.push([box, (leaving.get(box) ?? []).values()]);
  };
  for (const start of boxes) {
    if (!seen.has(start)) enter(start);
    while (stack.length) {
      const [box, rest] = stack.at(-1);
      const path = rest.next().value;
      if (!path) open.delete(stack.pop()[0]);
      else if (open.has(path.to)) Object.assign(path, { from: path.to, to: box, isReversed: true });
      else if (!seen.has(path.to)) enter(path.to);
    }
  }
}

// Keeps edges short and groups narrow. A column of labels follows each column from which a labelled edge starts.
function assignColumns(boxes, groups, paths) {
  const ends = new Map(groups.map((group) => [group, { start: {}, end: {} }]));
  // Where it makes no difference to the edges, a box stands as far left as it can.
  const [left, weight] = [{}, boxes.length];
  const rules = boxes.map((box) => ({ from: left, to: box, gap: 0, weight: 1 }));
  for (const { from, to } of paths) rules.push({ from, to, gap: 1, weight });
  for (const [group, { start, end }] of ends) {
    rules.push({ from: start, to: end, gap: 0, weight: GROUP_TIGHTNESS * weight });
    for (const child of group.children) {
      rules.push({ from: start, to: ends.get(child)?.start ?? child, gap: 0, weight: 0 });
      rules.push({ from: ends.get(child)?.end ?? child, to: end, gap: 0, weight: 0 });
    }
  }
  const ranks = cheapestPositions([left, ...boxes, ...[...ends.values()].flatMap(Object.values)], rules);
  const labelled = new Set(paths.filter((path) => path.labelWidth).map((path) => ranks.get(path.from)));
  const byRank = Map.groupBy(boxes, (box) => ranks.get(box));
  let column = 0;
  for (const rank of [...byRank.keys()].sort((a, b) => a - b)) {
    for (const item of byRank.get(rank).flatMap((box) => [box, ...groupsAround(box)])) {
      item.first = Math.min(item.first, column);
      item.last = column;
    }
    column += labelled.has(rank) ? 2 : 1;
  }
}

// An edge stays inside the groups of its ends for as long as they reach, so it enters and leaves them from the side.
function addLanes(path) {
  const [aroundFrom, aroundTo] = [groupsAround(path.from), groupsAround(path.to)];
  const own = [...aroundFrom.filter((group) => !aroundTo.includes(group)), ...aroundTo];
  path.lanes = [];
  for (let column = path.from.last + 1; column < path.to.first; column++) {
    const group = own.find(({ first, last }) => first <= column && column <= last);
    if (path.lanes.at(-1)?.parent !== group) path.lanes.push(newItem("lane", group, { first: column }));
    path.lanes.at(-1).last = column;
  }
  if (path.labelWidth) Object.assign(path.lanes[0], { width: path.labelWidth, height: LABEL_HEIGHT });
  const chain = [path.from, ...path.lanes, path.to];
  chain.slice(1).forEach((item, index) => {
    chain[index].after.push(item);
    item.before.push(chain[index]);
  });
}
