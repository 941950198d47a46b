// What every part of the page builds with. A string child becomes a text node, so it is never read as markup.

const KEPT_END = 16;
// No state is told by its colour alone.
const SIGNS = {
  success: "✓",
  failed: "✕",
  running: "▶",
  queued: "…",
  up_for_retry: "↻",
  up_for_reschedule: "↻",
  upstream_failed: "⊘",
  skipped: "»",
  "not run": "○",
  removed: "–",
  rerun: "↻",
  "led-to-failure": "→",
  error: "!",
  warning: "!",
};

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    // The page's policy refuses a `style` attribute, but not this.
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== null && value !== undefined && value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

function refill(element, ...children) {
  element.replaceChildren();
  return filled(element, {}, children);
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function faint(...children) {
  return html("span", { class: "faint" }, children);
}

function counted(number, noun, plural = `${noun}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;
}

function duration(seconds) {
  if (seconds < 0.9995) return `${Number((seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0))} ms`;
  if (seconds < 120) return `${Number(seconds.toPrecision(3))} s`;
  return seconds < 7200 ? `${Number((seconds / 60).toFixed(1))} min` : `${Number((seconds / 3600).toFixed(1))} h`;
}

/** @param {Intl.DateTimeFormatOptions} options */
function clockTime(seconds, options = { timeStyle: "medium" }) {
  return new Date(seconds * 1000).toLocaleString(undefined, options);
}

// When a try ended or, if it is still running, when the page was written. A killed one ends at the run's last
// sign of life.
function endOf({ state, ended }) {
  return state === "running" ? data.run.writtenAt : ended;
}

function secondsOf(attempt) {
  return attempt.started && endOf(attempt) ? Math.max(endOf(attempt) - attempt.started, 0) : null;
}

function elapsed(attempt) {
  const seconds = secondsOf(attempt);
  if (seconds === null) return "";
  return (attempt.wasKilled ? "≥ " : "") + duration(seconds) + (attempt.state === "running" ? " so far" : "");
}

// On a phone the details are below the graph and the lists, so choosing something has to go to them.
function isNarrow() {
  return matchMedia("(max-width: 800px)").matches;
}

// How a click on a row selects. The Enter key goes to the details on any screen.
function fromList(event) {
  return { reveals: true, opensDetails: isNarrow() || event.detail === 0 };
}

function spoken(state) {
  return state.replaceAll("_", " ");
}

function sign(state) {
  return (
    state &&
    html("span", { class: "sign", "data-state": state, role: "img", "aria-label": spoken(state) }, SIGNS[state])
  );
}

function statePill(state, text = spoken(state)) {
  return html("span", { class: "pill", "data-state": state }, text);
}

function runnerTag(task) {
  return html("span", { class: "runner", "data-language": task.language }, task.runner);
}

// A name that loses its middle where it does not fit, since long ids mostly differ at one of their ends.
function fittedName(name) {
  const letters = [...name];
  const split = letters.length > KEPT_END + 2 ? letters.length - KEPT_END : 0;
  const [start, end] = [letters.slice(0, split).join(""), letters.slice(split).join("")];
  return html(
    "span",
    { class: "name", title: name },
    start && html("span", { class: "clipped" }, start),
    html("span", {}, end),
  );
}

function instanceName({ state, label, task, name: ownName }) {
  const name = ownName ?? task.label;
  return html(
    "span",
    { class: "who" },
    sign(state),
    fittedName(label),
    name && html("span", { class: "alias clipped" }, html("bdi", {}, name)),
  );
}

function firstLine(text) {
  return text?.split("\n", 1)[0];
}

function folded(title, isOpen, ...content) {
  return html("details", { open: isOpen }, html("summary", {}, title), content);
}

function diagnosticCard({ severity, code, place, message, hint }) {
  return html(
    "div",
    { class: "diagnostic", "data-severity": severity },
    html("div", {}, html("strong", {}, `${severity}[${code}]`), html("span", {}, place)),
    html("p", {}, message),
    hint && html("p", { class: "faint" }, hint),
  );
}

// Makes one tab stop of the buttons in a container, however many there are. The arrow keys move among them.
function withArrowKeys(container) {
  const buttons = () => [...container.querySelectorAll("button")];
  container.addEventListener("keydown", (event) => {
    const all = buttons();
    const at = all.indexOf(event.target);
    const moves = {
      ArrowUp: at - 1,
      ArrowLeft: at - 1,
      ArrowDown: at + 1,
      ArrowRight: at + 1,
      Home: 0,
      End: all.length - 1,
    };
    if (!(event.key in moves) || event.altKey || event.metaKey) return;
    event.preventDefault();
    all[moves[event.key]]?.focus();
  });
  container.addEventListener("focusin", ({ target }) => target !== container && setTabStop(container, target));
  // Firefox would stop at a container that scrolls.
  container.tabIndex = -1;
  setTabStop(container);
  return container;
}

function setTabStop(
  container,
  button = container.querySelector("button.selected") ?? container.querySelector("button"),
) {
  for (const each of container.querySelectorAll("button:not([tabindex='-1'])")) each.tabIndex = -1;
  if (button) button.tabIndex = 0;
}

// Unlike `scrollIntoView`, this leaves the page itself where it is.
function scrollWithin(container, element, covered = 0) {
  const [outer, inner] = [container.getBoundingClientRect(), element.getBoundingClientRect()];
  if (inner.top >= outer.top + covered && inner.bottom <= outer.bottom) return;
  container.scrollTop += inner.top - outer.top - (outer.height + covered - inner.height) / 2;
}
