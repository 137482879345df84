// What the screens share. Text reaches the page only through `textContent`, never as markup.

const TOAST_MS = 7000;
let toastTimer;

export const $ = (selector, root = document) => root.querySelector(selector);

export const clone = (template) => $(template).content.firstElementChild.cloneNode(true);

/** Leaves equal text alone, which keeps a selection and keeps screen readers quiet. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Draws `items` in `parent`, reusing each key's element so that keyboard focus survives. */
export function drawList(parent, items, { template, key, draw }) {
  const focused = document.activeElement;
  const keys = new Set(items.map(key));
  const elements = new Map();
  for (const element of [...parent.children]) {
    if (keys.has(element.dataset.key)) elements.set(element.dataset.key, element);
    else element.remove();
  }
  let next = parent.firstElementChild;
  for (const item of items) {
    const element = elements.get(key(item)) ?? clone(template);
    element.dataset.key = key(item);
    draw(element, item);
    if (element === next) next = next.nextElementSibling;
    else parent.insertBefore(element, next);
  }
  if (focused !== document.activeElement) {
    (focused.isConnected ? focused : parent).focus({ preventScroll: true });
  }
}

export function toast(text) {
  $("#toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").textContent = ""), TOAST_MS);
}

/** A handler for a rejected promise. */
export const complain = (what) => (error) => toast(`${what}: ${error.message}`);

/** Tells screen readers only. */
export function announce(text) {
  $("#announcer").textContent = text;
}
