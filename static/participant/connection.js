import { randomId, tab } from "./storage.js";

const QUIET_MS = 15000; // without a frame for this long, ask whether the server is still there
const ANSWER_MS = 10000;

// A reload keeps the window's id. A duplicated tab must not, so it is only in storage between pages.
const windowId = tab.get("window") ?? randomId();
tab.set("window", null);
addEventListener("pagehide", () => tab.set("window", windowId));

/** A socket that reconnects until the server ends it for good. */
export class Connection {
  #socket;
  #timer;
  #failures = 0;

  constructor(token, onFrame, onOnline) {
    Object.assign(this, { token, onFrame, onOnline });
    addEventListener("online", () => this.#socket && this.open());
  }

  open(takeOver = false) {
    this.close();
    const socket = (this.#socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}/socket`));
    socket.onopen = () => this.send({ type: "hello", token: this.token, window: windowId, take_over: takeOver });
    socket.onclose = () => this.#lost();
    socket.onmessage = (event) => {
      this.#failures = 0;
      this.#after(QUIET_MS, () => {
        this.send({ type: "ping" });
        this.#after(ANSWER_MS, () => this.#lost());
      });
      this.onOnline(true);
      this.onFrame(JSON.parse(event.data));
    };
    this.#after(QUIET_MS + ANSWER_MS, () => this.#lost());
  }

  send(frame) {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(frame));
  }

  close() {
    clearTimeout(this.#timer);
    if (!this.#socket) return;
    this.#socket.onopen = this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
    this.#socket = undefined;
  }

  #lost() {
    this.close();
    this.onOnline(false, ++this.#failures);
    this.#after(Math.min(3000, 250 * this.#failures) * (0.5 + Math.random() / 2), () => this.open());
  }

  #after(ms, action) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(action, ms);
  }
}
