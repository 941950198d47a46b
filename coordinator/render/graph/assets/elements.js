// What every part of the page builds with. A string child becomes a text node, so it is never read as markup.

const data = JSON.parse(document.getElementById("data").textContent);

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

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

function duration(seconds) {
  if (seconds < 1) return `${Number((seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0))} ms`;
  if (seconds < 120) return `${Number(seconds.toPrecision(3))} s`;
  return seconds < 7200 ? `${Number((seconds / 60).toFixed(1))} min` : `${Number((seconds / 3600).toFixed(1))} h`;
}

function elapsed(instance) {
  return instance.started && instance.ended ? duration(Math.max(instance.ended - instance.started, 0)) : "";
}

function statePill(state, text = state.replaceAll("_", " ")) {
  return html("span", { class: "pill", "data-state": state }, text);
}

function runnerTag(task) {
  return html("span", { class: "runner", "data-language": task.language }, task.runner);
}

function diagnosticCard(diagnostic) {
  const place = [diagnostic.file, diagnostic.line].filter(Boolean).join(":");
  return html(
    "div",
    { class: "diagnostic", "data-severity": diagnostic.severity },
    html("div", {}, html("strong", {}, `${diagnostic.severity}[${diagnostic.code}]`), html("span", {}, place)),
    html("p", {}, diagnostic.message),
    diagnostic.hint && html("p", { class: "faint" }, diagnostic.hint),
  );
}
