// Signs in, starts the list, and shows the screen that the address names.

import { ChatScreen } from "./chat-screen.js";
import { Api, ThreadList } from "./client/index.js";
import { $, clone, setText } from "./dom.js";
import { ListScreen } from "./list-screen.js";
import { Menu } from "./menu.js";
import { dropUntrueNotice } from "./notice.js";
import { OpenChats } from "./open-chats.js";
import { ignoreSecondTaps } from "./taps.js";

// A real app gets its token from its identity provider.
const { proxy_url, tokens, model, title_length } = await (await fetch("config.json")).json();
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

const api = new Api(proxy_url, () => tokens[user], { storage: browserStorage(), user });
const list = new ThreadList(api);
const chats = new OpenChats(api, list);
const menu = new Menu(list, title_length);
const listScreen = new ListScreen(list, menu);
const chatScreen = new ChatScreen({ api, list, chats, menu, leave: leaveChat });

function browserStorage() {
  try {
    return localStorage;
  } catch {
    return undefined; // The user has blocked it.
  }
}

/** `#new`, `#THREAD`, or `#THREAD/at=MESSAGE&word=WORD` to open at what a search found. */
function route(event) {
  const [, target, query] = /^#(new|[0-9a-f-]{36})(?:\/(.+))?$/.exec(location.hash) ?? [];
  const previous = chatScreen.id;
  chatScreen.close();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  $("#list-screen").hidden = Boolean(target);
  $("#chat-screen").hidden = !target;
  if (target) {
    if (event && !new URL(event.oldURL).hash) history.replaceState({ fromList: true }, "");
    chatScreen.open(
      target === "new" ? null : target,
      Object.fromEntries(new URLSearchParams(query)),
    );
  } else if (event) {
    listScreen.focus(previous);
  }
}

function leaveChat() {
  if (history.state?.fromList) history.back();
  else location.replace("#");
}

function drawConnection() {
  const { error, unsaved } = list;
  const reason = error && (error.code === "offline" ? "Offline." : error.message);
  const changes = `${unsaved} unsaved ${unsaved === 1 ? "change" : "changes"}.`;
  const parts = [reason, unsaved && changes].filter(Boolean);
  setText($("#connection"), parts.length ? `${parts.join(" ")} Retrying…` : "");
}

function reconnect() {
  list.reconnect();
  chats.reconnect();
}

// A hidden tab gives up its streams: browsers allow only six HTTP/1.1 connections to a host.
// An answer that ends meanwhile is then unread, as it should be.
function followWhileVisible() {
  if (document.hidden) list.stop();
  else list.start();
  chats.setVisible(!document.hidden);
}

list.addEventListener("change", drawConnection);
list.addEventListener("change", dropUntrueNotice);
addEventListener("hashchange", route);
addEventListener("online", reconnect);
addEventListener("offline", reconnect);
document.addEventListener("visibilitychange", followWhileVisible);
ignoreSecondTaps();

await chats.sendLeftovers();
route();
followWhileVisible();
list.loadFolders();
