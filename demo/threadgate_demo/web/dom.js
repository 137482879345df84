// What the screens share. Text reaches the page only through `textContent`, never as markup.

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

/** Tells screen readers only. */
export function announce(text) {
  $("#announcer").textContent = text;
}
