// Draws the list, and wires search, the archive switch and endless scroll.

import { $, announce, drawList, setText } from "./dom.js";
import { openMenu } from "./menu.js";

const SEARCH_DELAY_MS = 150;
const MARKS = { busy: "Running", interrupted: "Needs approval", error: "Failed" };

export class ListScreen {
  #list;
  #end = new IntersectionObserver(
    (entries) => entries.at(-1).isIntersecting && this.#list.loadMore(),
    { root: $("#list-scroll"), rootMargin: "400px" },
  );

  constructor(list) {
    this.#list = list;
    list.addEventListener("change", () => this.#draw());
    let typing;
    $("#search").addEventListener("input", () => {
      clearTimeout(typing);
      typing = setTimeout(() => this.#filter(), SEARCH_DELAY_MS);
    });
    $("#archived").addEventListener("click", () => {
      $("#archived").setAttribute("aria-pressed", !filter().archived);
      this.#filter();
    });
  }

  /** `fromId` is the conversation that the user comes back from. */
  focus(fromId) {
    const row = [...$("#rows").children].find((element) => element.dataset.key === fromId);
    (row ? $("a", row) : $("#list-title")).focus({ preventScroll: true });
  }

  async #filter() {
    $("#list-scroll").scrollTop = 0;
    await this.#list.show(filter());
    const { rows, hasMore, loaded } = this.#list;
    if (loaded) announce(`Chats shown: ${rows.length}${hasMore ? ", more below" : ""}`);
  }

  #draw() {
    const { rows, loaded, hasMore, error } = this.#list;
    const { q, archived } = filter();
    setText($("#list-title"), archived ? "Archive" : "Chats");
    drawList($("#rows"), rows, {
      template: "#row",
      key: (row) => row.thread_id,
      draw: (element, row) => this.#drawRow(element, row),
    });
    const none = archived ? "No archived chats." : "No chats yet.";
    let note = "";
    if (hasMore) note = error ? "" : "Loading…";
    else if (!rows.length) note = q ? "No title matches." : none;
    setText($("#list-end"), note);
    // Observing anew reports at once, so a list that is still too short loads another page.
    this.#end.disconnect();
    if (loaded && hasMore && !error) this.#end.observe($("#list-end"));
  }

  #drawRow(element, row) {
    const title = row.title ?? "New chat";
    element.dataset.status = row.status ?? "";
    element.classList.toggle("draft", Boolean(row.draft));
    $("a", element).href = `#${row.thread_id}`;
    setText($(".title", element), title);
    setText($(".agent", element), row.source_agent_name ?? "");
    setText($(".mark", element), MARKS[row.status] ?? "");
    $(".pin", element).hidden = !row.pinned;
    $("time", element).dateTime = row.last_message_at ?? "";
    setText($("time", element), row.last_message_at ? when(new Date(row.last_message_at)) : "");
    const more = $("button", element);
    more.ariaLabel = `Options for ${title}`;
    more.disabled = Boolean(row.draft);
    more.onclick = () => openMenu(this.#list, row.thread_id);
  }
}

function filter() {
  return { q: $("#search").value.trim(), archived: $("#archived").matches("[aria-pressed=true]") };
}

const CLOCK = new Intl.DateTimeFormat([], { timeStyle: "short" });
const DAY = new Intl.DateTimeFormat([], { month: "short", day: "numeric" });
const DATE = new Intl.DateTimeFormat([], { dateStyle: "medium" });

function when(time) {
  const now = new Date();
  if (time.toDateString() === now.toDateString()) return CLOCK.format(time);
  return (time.getFullYear() === now.getFullYear() ? DAY : DATE).format(time);
}
