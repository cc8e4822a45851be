import { Chat } from "./chat.js";
import { Connection } from "./connection.js";
import { countDown } from "./countdown.js";
import { askConsent, knownToken } from "./entry.js";
import { FormScreen } from "./form.js";
import { tab } from "./storage.js";

const LONG_OUTAGE_ATTEMPTS = 20;

const byId = (id) => document.getElementById(id);
const root = byId("screen");
let step, view, exit;

function focusHeading() {
  const heading = root.querySelector("h1");
  heading.tabIndex = -1;
  heading.focus({ preventScroll: true });
  root.scrollTop = 0;
}

function showTemplate(id) {
  step = view = undefined;
  countDown(null);
  byId("leave").hidden = byId("report").hidden = true;
  root.replaceChildren(byId(id).content.cloneNode(true));
  focusHeading();
}

function showScreen(frame) {
  if (frame.step !== step) {
    step = frame.step;
    const key = `${token}:${step}`;
    const saved = { get: () => tab.get(key), set: (value) => tab.set(key, value) };
    root.innerHTML = frame.html; // rendered and escaped by the server
    root.dataset.stage = frame.stage;
    view = new (frame.chat ? Chat : FormScreen)(root, frame, send, saved);
    byId("leave").hidden = frame.stage === "done";
    byId("report").hidden = !root.querySelector(".split.chat, .split.rating");
    focusHeading();
    root.querySelector("#draft")?.focus();
  }
  view.resume(frame);
  if (frame.stage === "done") connection.close();
  else if (exit) send(exit);
}

function onFrame(frame) {
  if (frame.type === "screen") showScreen(frame);
  else if (frame.type === "message") view?.receive?.(frame);
  else if (frame.type === "refused") {
    exit = undefined;
    view?.refuse(frame);
  } else if (frame.type === "elsewhere" || frame.type === "denied") {
    connection.close();
    showTemplate(frame.type);
    if (frame.type === "denied") root.querySelector("p").textContent = frame.text;
    else byId("take-over").onclick = () => connection.open(true);
  }
}

function onOnline(online, attempts) {
  byId("notice").hidden = online || attempts < 2;
  const text = attempts < LONG_OUTAGE_ATTEMPTS
    ? "Reconnecting… Nothing that you wrote is lost."
    : "The site is not answering. Time that it is down does not count against you, and this page’s address brings you back here. "
      + `If you cannot wait, keep that address and contact ${byId("notice").dataset.contact} about your pay.`;
  if (!online && byId("notice").textContent !== text) byId("notice").textContent = text;
}

function offerExits() {
  for (const action of ["leave", "report"]) {
    const dialog = byId(`${action}-dialog`);
    byId(action).onclick = () => {
      dialog.returnValue = "";
      dialog.showModal();
    };
    dialog.onclose = () => {
      if (dialog.returnValue !== action) return;
      exit = { type: "submit", step, action, fields: { reason: [dialog.querySelector("textarea")?.value ?? ""] } };
      send(exit);
    };
  }
}

function countSignals() {
  root.addEventListener("paste", (event) => {
    send({ type: "signal", counter: "pastes" });
    if ("blockPaste" in root.dataset) event.preventDefault();
  });
  addEventListener("blur", () => {
    if (["chat", "rating"].includes(root.dataset.stage)) send({ type: "signal", counter: "focus_losses" });
  });
}

async function enter() {
  showTemplate("entry");
  return byId("consent") ? askConsent(byId("consent")) : new Promise(() => {});
}

const token = knownToken() || (await enter());
history.replaceState(null, "", `#${token}`);
addEventListener("hashchange", () => location.reload());
const connection = new Connection(token, onFrame, onOnline);
const send = (frame) => connection.send(frame);
offerExits();
countSignals();
connection.open();
