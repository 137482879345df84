// One notice at a time. It takes every tap that lands on it, also while it fades.

import { $, setText } from "./dom.js";

const SHOWN_MS = 7000;
const FADE_MS = 400;
const box = $("#notice");
let current = null;
let timer;

/**
 * `action` is a label and a function. The notice leaves once `isTrue` returns false,
 * or when it is tapped, and unless it `stays`, after a while.
 */
export function notice(text, { action, isTrue = () => true, stays = false } = {}) {
  current = { action, isTrue };
  clearTimeout(timer);
  if (!stays) timer = setTimeout(dismiss, SHOWN_MS);
  placeNotice();
  box.className = "shown";
  setText($("p", box), text);
  setText($("button", box), action?.[0] ?? "");
  $("button", box).hidden = !action;
}

export function dropUntrueNotice() {
  if (current && !current.isTrue()) dismiss();
}

/** A modal dialog makes the rest of the page inert, so the notice moves into it. */
export function placeNotice() {
  const home = $("dialog[open]") ?? $("main");
  if (box.parentElement !== home) home.prepend(box);
}

function dismiss() {
  current = null;
  clearTimeout(timer);
  box.className = "fading";
  timer = setTimeout(() => {
    box.className = "";
    setText($("p", box), "");
    $("button", box).hidden = true;
  }, FADE_MS);
}

box.addEventListener("click", ({ target }) => {
  const act = target.closest("button") && current?.action[1];
  dismiss();
  if (act) act();
});
