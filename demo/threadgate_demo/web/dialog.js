// Asking the user in a modal sheet.

import { placeNotice } from "./notice.js";

/** Resolves to the value of the button pressed, or to "" if the dialog was dismissed. */
export function ask(dialog) {
  dialog.returnValue = "";
  // Its children fill the dialog, so a click on the dialog itself is one on the backdrop.
  // It must also have begun there: a drag that selects text can end anywhere.
  let pressed;
  dialog.onpointerdown = ({ target }) => (pressed = target);
  dialog.onclick = ({ target }) => {
    if (target.matches(".cancel") || (target === dialog && pressed === dialog)) dialog.close();
  };
  dialog.showModal();
  placeNotice();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      placeNotice();
      resolve(dialog.returnValue);
    };
  });
}
