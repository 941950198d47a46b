// The third step of the layout: gives each item its height on the page.

const BOX_SPACING = 20;
const LANE_SPACING = 10;
const GROUP_PADDING = 14;
const GROUP_HEADING = 38;

const middleOf = (item) => item.y + item.height / 2;
const isAlone = (from, to) => from.after.length === 1 && to.before.length === 1;
const spacing = (upper, lower) => (upper.kind === "lane" || lower.kind === "lane" ? LANE_SPACING : BOX_SPACING);

// Gives each item the `y` of its top, so that edges are as level as the order allows and groups are low.
function assignHeights(root, items) {
  const bottoms = new Map(items.filter((item) => item.rows).map((group) => [group, {}]));
  const rules = [];
  const keepAbove = (from, to, gap, weight = 0) => rules.push({ from, to, gap, weight });
  for (const group of [root, ...bottoms.keys()]) {
    for (const [upper, lower] of neighboursIn(group)) {
      keepAbove(bottoms.get(upper) ?? upper, lower, upper.height + spacing(upper, lower));
    }
  }
  for (const [group, bottom] of bottoms) {
    keepAbove(group, bottom, 0, 8);
    for (const child of group.children) {
      keepAbove(group, child, GROUP_HEADING);
      keepAbove(bottoms.get(child) ?? child, bottom, child.height + GROUP_PADDING);
    }
  }
  // A point that lies above both ends of a link, and is pulled down to them, costs as much as they differ in height.
  const pulls = [];
  for (const item of items) {
    for (const next of item.after) {
      const pull = {};
      pulls.push(pull);
      // An edge would rather bend where it meets other edges than where it is alone.
      for (const end of [item, next]) keepAbove(pull, end, -end.height / 2, isAlone(item, next) ? 3 : 2);
    }
  }
  const heights = cheapestPositions([...items, ...bottoms.values(), ...pulls], rules);
  const top = items.reduce((least, item) => Math.min(least, heights.get(item)), Infinity);
  for (const item of items) item.y = heights.get(item) - top;
  for (const [group, bottom] of bottoms) group.height = heights.get(bottom) - heights.get(group);
  centreChains(root, items);
}

// Each two children of a group of which one lies directly above the other, once.
function neighboursIn(group) {
  const below = new Map(group.children.map((child) => [child, new Set()]));
  for (const row of group.rows) for (const [index, lower] of row.slice(1).entries()) below.get(row[index]).add(lower);
  return [...below].flatMap(([upper, lowers]) => [...lowers].map((lower) => [upper, lower]));
}

// A chain of boxes with an even number of edges at its ends is as well off anywhere between the middle two, and
// looks best halfway.
function centreChains(root, items) {
  const nextOf = (item) => {
    const [next] = item.after;
    return next && isAlone(item, next) && middleOf(item) === middleOf(next) ? next : null;
  };
  const followers = new Set(items.map(nextOf));
  for (const head of items.filter((item) => !item.rows && !followers.has(item))) {
    const chain = [head];
    while (nextOf(chain.at(-1))) chain.push(nextOf(chain.at(-1)));
    const [before, after] = [head.before, chain.at(-1).after];
    const levels = [...before, ...after].map(middleOf).sort((a, b) => a - b);
    if (levels.length % 2 || Math.max(before.length, after.length) < 2) continue;
    const shift = Math.round((levels[levels.length / 2 - 1] + levels[levels.length / 2]) / 2 - middleOf(head));
    if (chain.every((item) => hasRoom(item, item.y + shift, root))) for (const item of chain) item.y += shift;
  }
}

function hasRoom(item, y, root) {
  const group = item.parent;
  const [top, bottom] =
    group === root ? [0, Infinity] : [group.y + GROUP_HEADING, group.y + group.height - GROUP_PADDING];
  const rows = group.rows.slice(item.first - group.first, item.last - group.first + 1);
  return rows.every((row) => {
    const index = row.indexOf(item);
    const [above, below] = [row[index - 1], row[index + 1]];
    const highest = above ? above.y + above.height + spacing(above, item) : top;
    return y >= highest && y + item.height <= (below ? below.y - spacing(item, below) : bottom);
  });
}
