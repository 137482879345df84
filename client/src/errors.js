// Every failure is an ApiError, whose message can be shown to an end user.

/** @type {Record<string, string>} */
const WORDS = {
  already_decided: "It was already decided elsewhere.",
  busy: "The chat was busy with another answer.",
  conflict: "That is not possible just now.",
  empty_title: "A name needs some visible text.",
  forbidden: "You are not allowed to do that.",
  invalid: "The server could not accept that.",
  may_have_started: "The server did not answer in time.",
  no_agent: "This assistant is not available.",
  no_titler: "Automatic titles are turned off.",
  not_found: "This chat no longer exists.",
  offline: "No connection.",
  outdated: "The chat has changed since it was loaded.",
  run_failed: "The assistant did not get the message.",
  search_off: "Searching messages is turned off.",
  timeout: "The connection was too slow.",
  title_failed: "No new title could be made.",
  title_is_fixed: "This chat's title cannot be made automatically.",
  too_large: "That is too long.",
  too_many: "Too many tries. Wait a moment.",
  unauthorized: "You are signed out. Sign in again.",
  unavailable: "The server is unavailable just now.",
  unconfirmed: "The change is still being saved.",
  waiting: "The assistant was waiting for your decision.",
};

/** For errors with no code: the Runtime's own, and a gateway's. @type {Record<number, string>} */
const CODES = {
  0: "offline",
  400: "malformed",
  401: "unauthorized",
  403: "forbidden",
  404: "not_found",
  409: "busy",
  410: "outdated",
  413: "too_large",
  422: "invalid",
  429: "too_many",
  502: "unavailable",
  503: "unavailable",
  504: "unavailable",
};

export class ApiError extends Error {
  name = "ApiError";

  /**
   * @param {number} status The HTTP status, or 0 if there was no answer.
   * @param {{code?: string, detail?: string, cause?: unknown}} [about]
   */
  constructor(status, { code = CODES[status] ?? "internal", detail = "", cause } = {}) {
    super(WORDS[code] ?? WORDS[CODES[status]] ?? "Something went wrong.", { cause });
    this.status = status;
    /** Stable, so an app can choose its own words by it. */
    this.code = code;
    /** The server's reason, for a developer. */
    this.detail = detail;
  }

  /** The request may or may not have arrived, and the same one may work later. */
  get isPassing() {
    return this.code === "offline" || this.code === "unavailable";
  }
}

/** @param {unknown} error */
export function asApiError(error) {
  return error instanceof ApiError ? error : new ApiError(0, { code: "internal", cause: error });
}

/** A rejection handler that turns one status into null. @param {number} status */
export function unless(status) {
  return (/** @type {ApiError} */ error) => {
    if (error.status !== status) throw error;
    return null;
  };
}
