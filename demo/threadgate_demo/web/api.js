// HTTP and server-sent events against the proxy. No DOM.

const REQUEST_MS = 20_000;
// Streams carry heartbeats, so this much silence means that the connection is dead.
const SILENCE_MS = 60_000;

/** A refusal by the server, or with status 0, no answer at all. */
export class ApiError extends Error {
  constructor(status, message = "No connection to the server.") {
    super(message);
    this.status = status;
  }
}

export class Api {
  #url;
  #getToken;

  /** `getToken` is called for every request, so it can renew an expired token. */
  constructor(url, getToken) {
    this.#url = url;
    this.#getToken = getToken;
  }

  /** Resolves to the parsed reply, or to null if it is empty. */
  async json(method, path, { body, signal } = {}) {
    const deadline = either(signal, AbortSignal.timeout(REQUEST_MS));
    const response = await this.#send(method, path, body, deadline);
    const text = await response.text().catch(unreachable);
    return text ? JSON.parse(text) : null;
  }

  /** Yields `{event, id, data}`. It uses fetch, because EventSource cannot send the token. */
  async *events(method, path, { body, signal, onOpen } = {}) {
    const hangUp = new AbortController();
    const watch = () => setTimeout(() => hangUp.abort(), SILENCE_MS);
    let timer = watch();
    try {
      const response = await this.#send(method, path, body, either(signal, hangUp.signal));
      onOpen?.(response.headers);
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      let rest = "";
      for (;;) {
        const { done, value } = await reader.read().catch(unreachable);
        if (done) return;
        clearTimeout(timer);
        timer = watch();
        const blocks = (rest + value).split(/\r?\n\r?\n/);
        rest = blocks.pop();
        yield* blocks.map(parseEvent).filter(Boolean);
      }
    } finally {
      clearTimeout(timer);
      hangUp.abort();
    }
  }

  async #send(method, path, body, signal) {
    const headers = { Authorization: `Bearer ${await this.#getToken()}` };
    if (body) headers["Content-Type"] = "application/json";
    const request = { method, headers, body: body && JSON.stringify(body), signal };
    const response = await fetch(this.#url + path, request).catch(unreachable);
    if (response.ok) return response;
    const detail = (await response.json().catch(() => null))?.detail;
    const message = typeof detail === "string" ? detail : `The server answered ${response.status}.`;
    throw new ApiError(response.status, message);
  }
}

/** Null for a block with no data, such as a heartbeat. */
function parseEvent(block) {
  const fields = { event: [], id: [], data: [] };
  for (const line of block.split(/\r?\n/)) {
    const match = /^(event|id|data): ?(.*)$/s.exec(line);
    if (match) fields[match[1]].push(match[2]);
  }
  const data = fields.data.join("\n");
  return data ? { event: fields.event.pop(), id: fields.id.pop(), data: JSON.parse(data) } : null;
}

function either(optional, signal) {
  return optional ? AbortSignal.any([optional, signal]) : signal;
}

function unreachable() {
  throw new ApiError(0);
}
