// Building the page. Strings always become text nodes, so a name can never become markup.

export const byId = (id) => document.getElementById(id);

/** `make("p.note", { role: "status" }, "text", child)`. Absent attributes and children are skipped. */
export function make(kind, attributes = {}, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null) element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

/** Replace an element's children. Focus stays with the child of the same `data-key`. */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement.dataset.key;
  element.replaceChildren(...children.flat().filter((child) => child != null && child !== false));
  if (focused) element.querySelector(`[data-key="${focused}"]`)?.focus({ preventScroll: true });
  return element;
}

/** Screen readers repeat a live region whenever it is written, so write only a change. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Say what is wrong where it cannot be missed. `element` must be able to take the focus. */
export function showError(element, text) {
  setText(element, text);
  element.focus({ preventScroll: true });
  element.scrollIntoView({ block: "center" });
}

export const retryButton = (click) => make("button.button.small", { click }, "Try again");

/** A double click is one press, whatever the first click has put under the second. */
export function ignoreSecondClicks() {
  const ignore = (event) => {
    if (event.detail < 2 || !event.target.closest("button, a")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", ignore, { capture: true });
}

export function setOptions(select, labelled, chosen = select.value) {
  fill(
    select,
    labelled.map(([value, label]) => make("option", { value }, label)),
  );
  if (labelled.some(([value]) => String(value) === String(chosen))) select.value = chosen;
  return select;
}

// Copies of one drawing. A `<use>` of the file would be fetched afresh whenever a seat is redrawn.
const drawing = await fetch("/static/fish.svg")
  .then((response) => response.text())
  .catch(() => '<svg xmlns="http://www.w3.org/2000/svg"/>'); // the page works without its fish
const FISH = new DOMParser().parseFromString(drawing, "image/svg+xml").documentElement;
FISH.removeAttribute("color");
FISH.setAttribute("aria-hidden", "true");
FISH.classList.add("fish");

export const fish = () => document.importNode(FISH, true);

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const range = (count) => [...Array(count).keys()];
