// The page's address names what is selected, so a link opens at it, and Back returns to what was selected before.

let wasStep = false;

// As it was typed, or as a browser has escaped it.
function addressedName() {
  try {
    return decodeURIComponent(location.hash.slice(1));
  } catch {
    return location.hash.slice(1);
  }
}

// The task and the instance that the address names. For an instance that the run lacks, it is the task alone.
function addressed() {
  const name = addressedName();
  const instance = instances.find(({ label }) => label === name);
  const task = instance?.task ?? tasksById.get(name) ?? tasksById.get(name.replace(/\[[^[]*$/, ""));
  return { task, instance, isUnknown: name !== "" && !instance && !tasksById.has(name) };
}

// Steps that follow each other, as with the arrow keys, share one entry in the history. On a phone, going to the
// details always makes one.
function setAddress(name, { isStep = false, opensDetails = false }) {
  if (name === addressedName() && !(opensDetails && isNarrow())) return;
  const hash = `#${encodeURIComponent(name).replaceAll("%5B", "[").replaceAll("%5D", "]")}`;
  history[isStep && wasStep ? "replaceState" : "pushState"](null, "", hash);
  wasStep = isStep;
}

function onAddressChange(follow) {
  addEventListener("hashchange", () => {
    wasStep = false;
    // The details would take the focus again, and scroll the page away from where the browser has put it.
    /** @type {HTMLElement} */ (document.querySelector("#details :focus"))?.blur();
    follow();
  });
}
