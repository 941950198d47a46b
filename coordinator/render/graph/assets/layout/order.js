// The second step of the layout: orders the items of each column so that few edges cross.
//
// `group.rows[n]` lists a group's children in its nth column from the top down, and `item.places[n]` is the item's
// place in the whole of its nth column. Two items that share several columns have the same order in all of them.

const MOST_ORDERING_STEPS = 600_000;
const MOST_STARTS = 24;
const PATIENCE = 4;

const placeIn = (item, column) => item.places[column - item.first];
const rowOf = (group, column) => group.rows[column - group.first];
const reaches = (item, column) => item.first <= column && column <= item.last;
const mean = (numbers) => numbers.reduce((sum, number) => sum + number, 0) / numbers.length;

// Tries several starting orders, as many as the size of the graph allows, and keeps the best result.
function orderColumns(root, items) {
  const groups = [root, ...items.filter((item) => item.kind === "group")];
  const size = items.reduce((sum, item) => sum + item.last - item.first + 1 + item.after.length, 0);
  let sweepsLeft = Math.max(MOST_ORDERING_STEPS / size, 4);
  let best = { crossings: Infinity };
  for (let start = 0; start < MOST_STARTS && sweepsLeft > 0 && best.crossings > 0; start++) {
    fillRows(root, groups, startingOrder(items, start));
    let [fewest, patience] = [Infinity, PATIENCE];
    for (let turn = 0; patience-- > 0 && sweepsLeft-- > 0; turn++) {
      const crossings = countCrossings(root);
      if (crossings < best.crossings) best = { crossings, rows: groups.map(({ rows }) => rows.map((row) => [...row])) };
      if (crossings < fewest) [fewest, patience] = [crossings, PATIENCE];
      if (crossings === 0) break;
      sweep(root, (turn + start) % 2 ? -1 : 1);
      swapNeighbours(groups, turn % 4 >= 2);
    }
  }
  for (const [index, group] of groups.entries()) group.rows = best.rows[index];
}

// A depth-first walk, which draws a tree with no crossing. The first keeps the order in which the Dag was written.
function startingOrder(items, start) {
  // Not Math.random: the same Dag must always give the same picture.
  let seed = start;
  const random = () => (seed = (seed * 48271) % 2147483647);
  const shuffled = (list) =>
    list
      .map((item) => [random(), item])
      .sort(([a], [b]) => a - b)
      .map(([, item]) => item);
  const mixed = start < 2 ? (list) => list : shuffled;
  const [onward, backward] = start % 2 ? ["before", "after"] : ["after", "before"];
  const stack = mixed(items.filter((item) => item.kind === "box" && !item[backward].length)).reverse();
  const found = new Set();
  while (stack.length) {
    const item = stack.pop();
    if (found.has(item)) continue;
    for (const each of [item, ...groupsAround(item)]) found.add(each);
    for (const next of mixed(item[onward]).toReversed()) stack.push(next);
  }
  return found;
}

function fillRows(root, groups, order) {
  for (const group of groups) group.rows = Array.from({ length: group.last - group.first + 1 }, () => []);
  for (const item of order) {
    item.places = [];
    for (let column = item.first; item.parent && column <= item.last; column++) rowOf(item.parent, column).push(item);
  }
  for (let column = root.first; column <= root.last; column++) numberPlaces(root, column, 0);
}

function numberPlaces(group, column, next) {
  for (const item of rowOf(group, column)) {
    const end = item.rows ? numberPlaces(item, column, next + 1) : next + 1;
    item.places[column - item.first] = (next + end - 1) / 2;
    next = end;
  }
  return next;
}

// The places in the next column, to the left (-1) or the right (1), that an item's edges lead to.
function placesBeside(item, column, side) {
  if (reaches(item, column + side)) return [placeIn(item, column + side)];
  if (item.rows) return rowOf(item, column).flatMap((child) => placesBeside(child, column, side));
  return (side < 0 ? item.before : item.after).map((other) => placeIn(other, column + side));
}

// Goes through the columns, and puts each item level with its neighbours in the column before.
function sweep(root, direction) {
  const sortRow = (group, column) => {
    const row = rowOf(group, column);
    const levels = row.map((item) => mean(placesBeside(item, column, -direction)));
    const movable = [...row.keys()].filter((index) => !Number.isNaN(levels[index]));
    const sorted = movable.toSorted((a, b) => levels[a] - levels[b]).map((index) => row[index]);
    for (const [rank, index] of movable.entries()) row[index] = sorted[rank];
    for (const item of row) if (item.rows) sortRow(item, column);
  };
  const start = direction > 0 ? root.first : root.last;
  for (let column = start + direction; reaches(root, column); column += direction) {
    sortRow(root, column);
    numberPlaces(root, column, 0);
  }
}

// Swaps items that lie next to each other for as long as that helps. Swapping on a tie too gets out of dead ends.
function swapNeighbours(groups, swapsTies) {
  for (let pass = 0, hasImproved = true; hasImproved && pass < 8; pass++) {
    hasImproved = false;
    for (const group of groups) {
      group.rows.forEach((row, offset) => {
        for (let index = 1; index < row.length; index++) {
          const [upper, lower] = [row[index - 1], row[index]];
          const isFirstShared = group.first + offset === Math.max(upper.first, lower.first);
          if (isFirstShared && !upper.rows && !lower.rows && swapIfBetter(upper, lower, swapsTies)) hasImproved = true;
        }
      });
    }
  }
}

function swapIfBetter(upper, lower, swapsTies) {
  const [first, last] = [Math.max(upper.first, lower.first), Math.min(upper.last, lower.last)];
  let [now, swapped] = [0, 0];
  for (const [column, side] of [
    [first, -1],
    [last, 1],
  ]) {
    const others = placesBeside(lower, column, side);
    for (const one of placesBeside(upper, column, side)) {
      for (const other of others) {
        if (one > other) now++;
        if (one < other) swapped++;
      }
    }
  }
  if (now === 0 || swapped > now || (swapped === now && !swapsTies)) return false;
  for (let column = first; column <= last; column++) {
    if (placeIn(lower, column) !== placeIn(upper, column) + 1) return false;
  }
  for (let column = first; column <= last; column++) {
    const row = rowOf(upper.parent, column);
    row.splice(row.indexOf(upper), 2, lower, upper);
    upper.places[column - upper.first]++;
    lower.places[column - lower.first]--;
  }
  return swapped < now;
}

function countCrossings(root) {
  const leaves = (group, column) => rowOf(group, column).flatMap((item) => (item.rows ? leaves(item, column) : item));
  let crossings = 0;
  for (let column = root.first; column < root.last; column++) {
    // The right ends of the edges so far, in order. A new edge crosses those that end below it.
    const ends = [];
    for (const item of leaves(root, column)) {
      for (const end of placesBeside(item, column, 1).sort((a, b) => a - b)) {
        const index = ends.findLastIndex((other) => other <= end) + 1;
        crossings += ends.length - index;
        ends.splice(index, 0, end);
      }
    }
  }
  return crossings;
}
