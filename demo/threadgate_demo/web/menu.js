// A conversation's menu: rename, retitle, pin, archive, delete.

import { $, announce, complain } from "./dom.js";

export async function openMenu(list, id) {
  const row = list.get(id);
  $("#menu-title").textContent = row.title ?? "New chat";
  $("#menu [value=pin] span").textContent = row.pinned ? "Unpin" : "Pin";
  $("#menu [value=archive] span").textContent = row.archived ? "Unarchive" : "Archive";
  $("#menu [value=regenerate]").hidden = row.title_source === "manual";
  const report = (write, done, failed) => write.then(() => announce(done), complain(failed));

  switch (await ask($("#menu"))) {
    case "rename": {
      const input = $("#new-title");
      input.value = row.title ?? "";
      const answer = ask($("#rename"));
      input.select();
      if (await answer) report(list.rename(id, input.value), "Renamed", "Not renamed");
      break;
    }
    case "regenerate":
      report(list.regenerate(id), "Asked for a new title", "No new title");
      break;
    case "pin":
      report(list.setFlags(id, { pinned: !row.pinned }), "Saved", "Not saved");
      break;
    case "archive":
      report(list.setFlags(id, { archived: !row.archived }), "Moved", "Not moved");
      break;
    case "delete":
      $("#delete-name").textContent = row.title ?? "New chat";
      if (await ask($("#delete"))) report(list.remove(id), "Deleted", "Not deleted");
  }
}

/** Resolves to the value of the button pressed, or to "" if the dialog was dismissed. */
function ask(dialog) {
  dialog.returnValue = "";
  // The form fills the dialog, so a click on the dialog itself is one on the backdrop.
  // It must also have begun there: a drag that selects text can end anywhere.
  let pressed;
  dialog.onpointerdown = ({ target }) => (pressed = target);
  dialog.onclick = ({ target }) => {
    if (target.matches(".cancel") || (target === dialog && pressed === dialog)) dialog.close();
  };
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}
