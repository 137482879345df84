// Draws the list, and wires search, the filters and endless scroll.

import { $, announce, drawList, setText } from "./dom.js";
import { everyMidnight, when } from "./times.js";

const SEARCH_DELAY_MS = 150;
const MARKS = { busy: "Running", interrupted: "Needs approval", error: "Failed" };

export class ListScreen {
  #list;
  #menu;
  #q = "";
  #place = {}; // the chosen filter, which a search sets aside
  #end = new IntersectionObserver(
    (entries) => entries.at(-1).isIntersecting && this.#list.loadMore(),
    { root: $("#list-scroll"), rootMargin: "400px" },
  );

  constructor(list, menu) {
    this.#list = list;
    this.#menu = menu;
    list.addEventListener("change", () => this.#draw());
    everyMidnight(() => this.#draw());
    let typing;
    $("#search").oninput = () => {
      clearTimeout(typing);
      typing = setTimeout(() => this.#show(this.#place), SEARCH_DELAY_MS);
    };
    $("#archived").onclick = () => {
      $("#search").value = "";
      this.#show(this.#place.archived ? {} : { archived: true });
    };
    $("#more-rows").onclick = () => list.loadMore();
    $("#more-matches").onclick = () => list.loadMoreMatches();
  }

  /** `fromId` is the conversation that the user comes back from. */
  focus(fromId) {
    const row = [...$("#rows").children].find((element) => element.dataset.key === fromId);
    (row ? $("a", row) : $("#list-title")).focus({ preventScroll: true });
  }

  async #show(place) {
    const q = (this.#q = $("#search").value.trim());
    this.#place = place;
    $("#list-scroll").scrollTop = 0;
    await this.#list.show(q ? { q, messages: true, archived: "all" } : place);
    const { rows, hasMore, loaded, search } = this.#list;
    const messages = search ? `. Messages: ${search.matches.length}` : "";
    if (loaded) announce(`Chats shown: ${rows.length}${hasMore ? ", more below" : ""}${messages}`);
  }

  #draw() {
    const { rows, loaded, hasMore, error, search } = this.#list;
    const isArchive = !search && Boolean(this.#place.archived);
    setText($("#list-title"), isArchive ? "Archive" : "Chats");
    $("#archived").ariaPressed = String(isArchive);
    $("#list-screen").classList.toggle("searching", Boolean(search));
    this.#drawPlaces();
    drawList($("#rows"), rows, {
      template: "#row",
      key: (row) => row.thread_id,
      draw: (element, row) => this.#drawRow(element, row),
    });
    setText($("#list-end"), this.#endNote(rows));
    $("#more-rows").hidden = !(search && loaded && hasMore && !error);
    if (search) this.#drawMatches(search);
    // Observing anew reports at once, so a list that is still too short loads another page.
    this.#end.disconnect();
    if (loaded && hasMore && !error && !search) this.#end.observe($("#list-end"));
  }

  #endNote(rows) {
    const { loaded, hasMore, error } = this.#list;
    const { archived, unread, folder } = this.#place;
    if (hasMore && error) return `${error.message} Only chats on this device are shown.`;
    if (hasMore) return this.#q && loaded ? "" : "Loading…";
    if (rows.length) return "";
    if (this.#q) return "No title matches.";
    if (folder) return "No chats in this folder.";
    if (unread) return "Nothing unread.";
    return archived ? "No archived chats." : "No chats yet.";
  }

  #drawPlaces() {
    const { unreadCount, folders } = this.#list;
    const chosen = JSON.stringify(this.#place);
    // A folder that has just been emptied stays until the user leaves it.
    const names = new Set([...folders.map(({ name }) => name), this.#place.folder]);
    const places = [
      { label: "All", place: {} },
      { label: "Unread", place: { unread: true }, count: unreadCount },
      ...[...names].filter(Boolean).map((folder) => ({ label: folder, place: { folder } })),
    ];
    drawList($("#places"), places, {
      template: "#place",
      key: ({ place }) => JSON.stringify(place),
      draw: (button, { label, place, count }) => {
        setText($("bdi", button), label);
        setText($("b", button), count ? String(count) : "");
        $("svg", button).toggleAttribute("hidden", !place.folder);
        button.ariaPressed = String(button.dataset.key === chosen);
        button.onclick = () => this.#show(place);
      },
    });
  }

  #drawRow(element, row) {
    const title = row.title ?? "New chat";
    const [kind, mark] = this.#markOf(row);
    element.dataset.mark = kind;
    element.classList.toggle("draft", Boolean(row.draft));
    element.classList.toggle("unread", row.unread);
    $("a", element).href = `#${row.thread_id}`;
    setText($(".title", element), title);
    setText($(".agent", element), row.source_agent_name ?? "");
    setText($(".folder", element), mark ? "" : (row.folder ?? "")); // There is room for one.
    setText($(".mark", element), mark);
    $(".pin", element).hidden = !row.pinned;
    $(".dot", element).hidden = !row.unread;
    $("time", element).dateTime = row.last_message_at ?? "";
    setText($("time", element), row.last_message_at ? when(new Date(row.last_message_at)) : "");
    const more = $("button", element);
    more.ariaLabel = `Options for ${title}`;
    more.disabled = Boolean(row.draft);
    more.onclick = () => this.#menu.open(row.thread_id);
  }

  #markOf({ unsaved, status, archived, title_generation_status: titling }) {
    if (unsaved) return ["unsaved", "Unsaved"];
    if (MARKS[status]) return [status, MARKS[status]];
    if (titling === "pending" || titling === "running") return ["plain", "Finding a title…"];
    return ["plain", archived && this.#q ? "Archived" : ""];
  }

  #drawMatches({ matches, loaded, hasMore, partial, error }) {
    drawList($("#matches"), matches, {
      template: "#match",
      key: (match) => `${match.thread_id} ${match.message_id}`,
      draw(element, { thread_id, message_id, title, parts }) {
        const word = parts.find(({ isHit }) => isHit)?.text ?? "";
        $("a", element).href = `#${thread_id}/${new URLSearchParams({ at: message_id, word })}`;
        setText($(".title", element), title ?? "New chat");
        const marked = (textContent) =>
          Object.assign(document.createElement("mark"), { textContent });
        const pieces = parts.map(({ text, isHit }) => (isHit ? marked(text) : text));
        $(".snippet", element).replaceChildren(...pieces);
      },
    });
    let note = matches.length ? "" : "No message matches.";
    if (partial) note = "Older chats are still being read, so more may turn up.";
    if (!loaded) note = "Searching…";
    const trouble = error ?? this.#list.error;
    if (trouble && loaded) note = `${trouble.message} These results may be out of date.`;
    else if (error) note = `${error.message} Messages were not searched.`;
    setText($("#matches-end"), note);
    $("#more-matches").hidden = !hasMore || Boolean(trouble);
  }
}
