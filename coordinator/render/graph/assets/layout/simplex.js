// Places things along one axis, by the network simplex method. The layout uses it for columns and for heights.

const MOST_SOLVER_STEPS = 12_000_000;

// A rule says that `to` lies at least `gap` after `from`, and that each unit between them costs `weight`. The rules
// must not form a cycle. Returns the cheapest position of each thing, from 0 up. On a huge problem it stops early,
// with positions that keep every rule and only cost more.
function cheapestPositions(things, rules) {
  const newPoint = () => ({ at: 0, cost: 0, links: [], children: new Set(), parent: null, tie: null, visit: 0 });
  const points = new Map(things.map((thing) => [thing, newPoint()]));
  const origin = newPoint();
  const join = (from, to, gap, weight) => {
    const link = { from, to, gap };
    from.links.push(link);
    to.links.push(link);
    from.cost -= weight;
    to.cost += weight;
  };
  for (const { from, to, gap, weight } of rules) join(points.get(from), points.get(to), gap, weight);
  for (const point of points.values()) {
    if (point.links.every((link) => link.from === point)) join(origin, point, 0, 0);
  }
  const all = packTightly(origin);

  let steps = 0;
  for (let isImproving = true; isImproving; ) {
    isImproving = false;
    for (const point of all) {
      const direction = point.tie?.to === point ? 1 : -1;
      if (point.cost * direction < 0 && steps < MOST_SOLVER_STEPS) {
        steps += slide(point, direction, steps + 1);
        isImproving = true;
      }
    }
  }
  return new Map(things.map((thing) => [thing, points.get(thing).at - origin.at]));
}

// Puts each point as early as it can be. The links with no slack form a tree, in which `tie` joins a point to its
// parent, and `cost` becomes the price of moving the point's whole branch by one unit.
function packTightly(origin) {
  const waiting = new Map();
  const done = [origin];
  for (const point of done) {
    for (const link of point.links.filter((each) => each.from === point)) {
      const next = link.to;
      if (!next.tie || point.at + link.gap > next.at) Object.assign(next, { at: point.at + link.gap, tie: link });
      waiting.set(next, (waiting.get(next) ?? next.links.filter((each) => each.to === next).length) - 1);
      if (waiting.get(next) === 0) done.push(next);
    }
  }
  const leavesFirst = done.slice(1).reverse();
  for (const point of leavesFirst) {
    point.parent = point.tie.from;
    point.parent.children.add(point);
    point.parent.cost += point.cost;
  }
  return leavesFirst;
}

// Moves a branch until a link stops it, and hangs it from that link. Returns how much work that was.
function slide(top, direction, visit) {
  const branch = [top];
  for (const point of branch) {
    point.visit = visit;
    for (const child of point.children) branch.push(child);
  }
  let [stop, room, steps] = [null, Infinity, 0];
  for (const point of branch) {
    steps += point.links.length;
    for (const link of point.links) {
      const ahead = direction > 0 ? link.to : link.from;
      const slack = link.to.at - link.from.at - link.gap;
      if (ahead.visit !== visit && slack < room) [stop, room] = [link, slack];
    }
  }
  for (const point of branch) point.at += direction * room;
  const [inside, outside] = direction > 0 ? [stop.from, stop.to] : [stop.to, stop.from];
  return steps + rehang(top, inside, outside, stop);
}

function rehang(top, newTop, newParent, link) {
  const branchCost = top.cost;
  let steps = 0;
  for (let above = top.parent; above; above = above.parent, steps++) above.cost -= branchCost;
  for (let above = newParent; above; above = above.parent, steps++) above.cost += branchCost;
  // The path from the new top to the old one turns over.
  let [point, parent, tie, costAbove] = [newTop, newParent, link, 0];
  while (parent !== top) {
    const old = { parent: point.parent, tie: point.tie, cost: point.cost };
    old.parent.children.delete(point);
    parent.children.add(point);
    Object.assign(point, { parent, tie, cost: branchCost - costAbove });
    [point, parent, tie, costAbove] = [old.parent, point, old.tie, old.cost];
  }
  return steps;
}
