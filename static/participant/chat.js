import { announce, countDown } from "./countdown.js";
import { randomId } from "./storage.js";

// The indicator follows the turn, not the keyboard, so it is the same for every kind of partner.
const TYPING_AFTER_MS = 1200;

export class Chat {
  #count = 0;
  #typingTimer;

  constructor(root, frame, send, saved) {
    Object.assign(this, { root, send, saved, step: frame.step, rules: frame.chat });
    this.draft = root.querySelector("#draft");
    this.form = root.querySelector("#composer");
    this.problem = this.form.querySelector(".problem");
    const { text = "", pending = null } = saved.get() ?? {};
    this.draft.value = text;
    this.pending = pending;

    this.form.onsubmit = (event) => {
      event.preventDefault();
      this.#say();
    };
    this.draft.onkeydown = (event) => {
      // Safari ends a composition before its Enter arrives, and marks that Enter with code 229.
      if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
      event.preventDefault();
      this.#say();
    };
    this.draft.oninput = () => {
      this.problem.textContent = "";
      this.#showDraft();
    };
  }

  get #over() { return this.#count >= 2 * this.rules.turns; }
  get #myTurn() { return !this.#over && this.#count % 2 === this.rules.side; }

  /** Bring the page up to the server's account, after a load or a reconnection. */
  resume(frame) {
    frame.chat.messages.slice(this.#count).forEach((message) => this.#add(message));
    if (this.pending?.sequence < this.#count) this.pending = null;
    if (this.pending) this.send(this.pending);
    this.#showTurn(frame.seconds);
  }

  receive(message) {
    if (message.sequence !== this.#count) return;
    this.#add(message);
    this.#showTurn(message.seconds);
  }

  refuse({ text }) {
    this.pending = null;
    this.problem.textContent = text;
    this.#showDraft();
  }

  #say() {
    if (this.pending || !this.draft.value.trim()) return;
    if (!this.#myTurn) return this.refuse({ text: this.#over ? "This conversation is over." : "It is not your turn yet." });
    this.pending = { type: "say", step: this.step, id: randomId(), sequence: this.#count, text: this.draft.value.toWellFormed?.() ?? this.draft.value };
    this.#showDraft();
    this.send(this.pending);
  }

  #add(message) {
    const bubble = Object.assign(document.createElement("p"), { className: message.mine ? "bubble mine" : "bubble", dir: "auto" });
    const speaker = Object.assign(document.createElement("span"), { className: "unseen", textContent: message.mine ? "You: " : "Partner: " });
    bubble.append(speaker, message.text);
    this.root.querySelector("#messages").append(bubble);
    this.#count += 1;
    this.problem.textContent = "";
    // The draft stays until the server confirms it, so a lost connection loses no text.
    if (message.id && message.id === this.pending?.id) [this.pending, this.draft.value] = [null, ""];
  }

  #showTurn(seconds) {
    const { turns } = this.rules;
    const status = this.#over ? "The conversation is over" : this.#myTurn ? "Your turn" : "Your partner’s turn";
    this.root.querySelector("#turn").textContent = status;
    if (this.#over || this.#myTurn) announce(`${status}. ${this.#count} of ${2 * turns} messages sent.`);
    this.root.querySelector("#progress-text").textContent = `Turn ${Math.min(turns, Math.floor(this.#count / 2) + 1)} of ${turns}`;
    Object.assign(this.root.querySelector("#progress"), { max: 2 * turns, value: this.#count });
    countDown(this.#over ? null : seconds, this.#myTurn ? "Time left" : "Partner’s time");

    const [typing, scroller] = ["#typing", "#scroller"].map((id) => this.root.querySelector(id));
    const showTyping = (shown) => {
      typing.hidden = !shown;
      scroller.scrollTop = scroller.scrollHeight;
    };
    clearTimeout(this.#typingTimer);
    showTyping(false);
    if (!this.#over && !this.#myTurn) this.#typingTimer = setTimeout(showTyping, TYPING_AFTER_MS, true);
    this.#showDraft();
  }

  #showDraft() {
    const { min_words: min, max_words: max } = this.rules;
    const count = (pattern) => this.draft.value.match(new RegExp(pattern, "gu"))?.length ?? 0;
    const [fewest, most] = [count(this.form.dataset.fewestWords), count(this.form.dataset.mostWords)];
    const words = Math.max(fewest, Math.min(most, min));
    const counter = this.root.querySelector("#words");
    counter.textContent = `${words} word${words === 1 ? "" : "s"} (${min} to ${max})`;
    counter.classList.toggle("over", words > max);
    this.draft.readOnly = Boolean(this.pending);
    this.root.querySelector("#send").setAttribute("aria-disabled", !this.#myTurn || Boolean(this.pending));
    this.saved.set({ text: this.draft.value, pending: this.pending });
  }
}
