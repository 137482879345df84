// The choice of who answers a new chat.

import { $, drawList, setText } from "./dom.js";

const RETRY_MS = 3000;

export class AgentPicker {
  #api;
  #changed;
  #state = "unasked";

  constructor(api, changed) {
    this.#api = api;
    this.#changed = changed;
    $("#agents").onchange = changed;
    $("#agents-failed button").onclick = () => this.#load();
  }

  get choice() {
    return $("#agents label:has(:checked)")?.dataset.key;
  }

  show(isNeeded) {
    $("#welcome").hidden = !isNeeded;
    if (isNeeded && this.#state === "unasked") this.#load();
  }

  async #load() {
    this.#state = "asked";
    try {
      const body = { limit: 100, sort_by: "name", sort_order: "asc" };
      this.#draw(await this.#api.json("POST", "/assistants/search", { body }));
      $("#agents-failed").hidden = true;
    } catch (error) {
      if (this.choice) return; // A later try has worked.
      setText($("#agents-failed span"), `The assistants could not be loaded. ${error.message}`);
      $("#agents-failed").hidden = false;
      this.#state = "failed";
      setTimeout(() => this.#askAgain(), RETRY_MS);
    }
    this.#changed();
  }

  /** Only if they are still needed, which the next draw says. */
  #askAgain() {
    if (this.#state !== "failed") return;
    this.#state = "unasked";
    this.#changed();
  }

  #draw(agents) {
    const chosen = this.choice ?? agents[0]?.assistant_id;
    drawList($("#agents"), agents, {
      template: "#agent",
      key: (agent) => agent.assistant_id,
      draw(element, agent) {
        $("input", element).checked = agent.assistant_id === chosen;
        setText($("b", element), agent.name);
        setText($("small", element), agent.description ?? "");
      },
    });
  }
}
