export { Api } from "./api.js";
export { Conversation } from "./conversation.js";
export { ApiError } from "./errors.js";
export { ThreadList } from "./list.js";
export { textOf } from "./messages.js";

/** @typedef {import("./rows.js").Row} Row */
/** @typedef {import("./paging.js").View} View */
/** @typedef {import("./message-search.js").Match} Match */
/** @typedef {import("./messages.js").Message} Message */
/** @typedef {import("./store.js").Storage} Storage */
/** @typedef {import("./transcript.js").Interrupt} Interrupt */
