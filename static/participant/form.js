import { countDown } from "./countdown.js";

/** Any screen but the chat. Its form, if it has one, keeps its answers over a reload. */
export class FormScreen {
  constructor(root, frame, send, saved) {
    this.send = send;
    const form = (this.form = root.querySelector("form[data-action]"));
    if (!form) return;
    this.#restore(saved.get() ?? {});
    this.#showFollowUps();
    form.oninput = ({ target }) => {
      if (target.type === "range") this.#showSlider(target);
      target.closest(".question")?.querySelector(".problem").replaceChildren();
      form.querySelector(".problem[role=alert]").replaceChildren();
      this.#showFollowUps();
      saved.set(this.#answers());
    };
    // A click on a slider's starting place moves nothing, yet is an answer.
    form.onclick = (event) => {
      if (event.target.type === "range") form.oninput(event);
    };
    form.onsubmit = (event) => {
      event.preventDefault();
      if (this.pending) return;
      this.pending = { type: "submit", step: frame.step, action: form.dataset.action, fields: this.#answers() };
      form.querySelector(".buttons button").setAttribute("aria-disabled", true);
      send(this.pending);
    };
  }

  resume(frame) {
    if (this.pending) this.send(this.pending);
    countDown(frame.seconds);
  }

  refuse({ text, fields }) {
    this.pending = null;
    if (!this.form) return;
    this.form.querySelector(".buttons button").removeAttribute("aria-disabled");
    this.form.querySelector(".problem[role=alert]").textContent = text;
    const questions = [...this.form.querySelectorAll(".question")];
    for (const question of questions) question.querySelector(".problem").textContent = fields[question.dataset.name] ?? "";
    const first = questions.find((question) => question.dataset.name in fields);
    first?.querySelector("input, textarea, select").focus({ preventScroll: true });
    first?.scrollIntoView({ block: "center" });
  }

  #answers() {
    const data = new FormData(this.form);
    return Object.fromEntries([...data.keys()].map((name) => [name, data.getAll(name)]));
  }

  #restore(answers) {
    for (const input of this.form.querySelectorAll("input, textarea, select")) {
      const values = answers[input.name || input.dataset.name];
      if (!values) continue;
      if (["radio", "checkbox"].includes(input.type)) input.checked = values.includes(input.value);
      else input.value = values[0];
      if (input.type === "range") this.#showSlider(input);
    }
  }

  #showFollowUps() {
    // In the order of the page, since a follow-up can have one of its own. A disabled one sends nothing.
    for (const question of this.form.querySelectorAll("[data-follows]")) {
      const answer = new FormData(this.form).get(question.dataset.follows);
      question.hidden = question.disabled = !question.dataset.after.split(" ").includes(answer);
    }
  }

  #showSlider(slider) {
    slider.name = slider.dataset.name;
    slider.closest(".question").querySelector("output").value = slider.value;
  }
}
