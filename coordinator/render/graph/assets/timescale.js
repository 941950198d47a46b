// The timeline's axis. A long wait with nothing running is cut out, or it would flatten every bar.

const SHORTEST_CUT = 5;
const CUT_SHARE = 0.05;
const TICK_ROOM = 64;
const LETTER_WIDTH = 6.2;

// The stretches of time that are shown. Each resume starts a new one.
function stretches(tries, resumes) {
  const spans = [
    { start: data.run.started, end: data.run.started },
    ...resumes.map((resume) => ({ start: resume.started, end: resume.started, resume })),
    ...tries.map((attempt) => ({ start: attempt.started, end: attempt.started + secondsOf(attempt) })),
  ].sort((a, b) => a.start - b.start);
  const joined = (longestWait) => {
    const found = [];
    for (const span of spans) {
      const last = found.at(-1);
      if (last && !span.resume && span.start - last.end <= longestWait) last.end = Math.max(last.end, span.end);
      else found.push({ ...span });
    }
    return found;
  };
  const busy = joined(0).reduce((sum, { start, end }) => sum + end - start, 0);
  return joined(Math.max(SHORTEST_CUT, busy));
}

// Positions are shares of the axis, from 0 to 1.
function timeScale(tries, resumes) {
  const parts = stretches(tries, resumes);
  const shown = Math.max(
    parts.reduce((sum, { start, end }) => sum + end - start, 0),
    0.001,
  );
  const gap = shown * CUT_SHARE;
  const whole = shown + gap * (parts.length - 1);
  let offset = 0;
  for (const part of parts) {
    part.offset = offset;
    offset += part.end - part.start + gap;
  }
  const at = (moment) => {
    const part = parts.findLast(({ start }) => start <= moment) ?? parts[0];
    return (part.offset + Math.min(moment, part.end) - part.start) / whole;
  };
  const cuts = parts.slice(1).map(({ start, resume }, index) => ({
    at: at(start),
    resume,
    text: `${resume ? "resumed " : ""}${duration(Math.max(start - parts[index].end, 0))} later`,
  }));

  // Each stretch counts from its own start.
  function ticks(width) {
    const least = (whole * TICK_ROOM) / Math.max(width, TICK_ROOM);
    const power = 10 ** Math.floor(Math.log10(least));
    const round = [1, 2, 5, 10].map((factor) => factor * power).find((each) => each >= least);
    const step = least < 20 ? round : ([30, 60, 120, 300, 600, 1800, 3600].find((each) => each >= least) ?? round);
    return parts.flatMap((part) =>
      Array.from({ length: Math.floor((part.end - part.start) / step) + 1 }, (_, tick) => ({
        at: (part.offset + tick * step) / whole,
        text: tick ? duration(tick * step) : "0",
        isStart: !tick,
      })),
    );
  }
  return { at, cuts, ticks };
}

// The labels that fit side by side in `width` pixels, with those that matter more placed first. One that would run
// over the right edge goes to the left of its mark if it `mayFlip`.
function withoutOverlaps(labels, width, matters, mayFlip) {
  const placed = [];
  for (const label of [...labels.filter(matters), ...labels.filter((each) => !matters(each))]) {
    const size = label.text.length * LETTER_WIDTH + 12;
    const isFlipped = label.at * width + size > width;
    const left = label.at * width - (isFlipped ? size : 0);
    const isClear = placed.every((other) => other.left >= left + size || other.left + other.size <= left);
    if (isClear && (mayFlip || !isFlipped)) placed.push({ ...label, left, size, isFlipped });
  }
  return placed;
}
