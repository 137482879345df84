// Signs in, starts the list, and shows the screen that the address names.

import { Api } from "./api.js";
import { ChatScreen } from "./chat-screen.js";
import { $, clone, setText } from "./dom.js";
import { ListScreen } from "./list-screen.js";
import { ThreadList } from "./list.js";

// A real app gets its token from its identity provider.
const { proxy_url, tokens, model } = await (await fetch("config.json")).json();
const users = Object.keys(tokens);
const wanted = new URLSearchParams(location.search).get("user");
const user = users.includes(wanted) ? wanted : users[0];

// Switching user loads the page afresh, so nothing of one user's stays in memory for the next.
for (const name of users) {
  const link = Object.assign(clone("#user"), { href: `?user=${name}`, textContent: name });
  if (name === user) link.setAttribute("aria-current", "true");
  $("#users").append(link);
}
const scripted = "Demo: the agents and the titler are scripted";
setText($("#model"), model ? `Answers and titles by ${model}` : scripted);

const api = new Api(proxy_url, () => tokens[user]);
const list = new ThreadList(api);
const listScreen = new ListScreen(list);
const chatScreen = new ChatScreen(api, list, leaveChat);

function route(event) {
  const target = /^#(new|[0-9a-f-]{36})$/.exec(location.hash)?.[1];
  const previous = chatScreen.id;
  chatScreen.close();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  $("#list-screen").hidden = Boolean(target);
  $("#chat-screen").hidden = !target;
  if (target) {
    if (event && !new URL(event.oldURL).hash) history.replaceState({ fromList: true }, "");
    chatScreen.open(target === "new" ? undefined : target);
  } else if (event) {
    listScreen.focus(previous);
  }
}

function leaveChat() {
  if (history.state?.fromList) history.back();
  else location.replace("#");
}

list.addEventListener("change", () => {
  const { error } = list;
  const reason = error?.status ? error.message : "Offline.";
  setText($("#connection"), error ? `${reason} Retrying…` : "");
});
addEventListener("hashchange", route);
addEventListener("online", () => list.reconnect());
addEventListener("offline", () => list.reconnect());
// A hidden tab gives up its stream: browsers allow only six HTTP/1.1 connections to a host.
const followWhileVisible = () => (document.hidden ? list.stop() : list.start());
document.addEventListener("visibilitychange", followWhileVisible);

route();
followWhileVisible();
