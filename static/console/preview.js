// Shows one screen with the participant's own scripts, and sends nothing.
import { Chat } from "../participant/chat.js";
import { FormScreen } from "../participant/form.js";

const frame = JSON.parse(document.getElementById("frame").textContent);
const root = document.getElementById("screen");
const nothing = () => {};

root.innerHTML = frame.html; // rendered and escaped by the server
root.dataset.stage = frame.stage;
document.getElementById("leave").hidden = ["consent", "done"].includes(frame.stage);
document.getElementById("report").hidden = !root.querySelector(".split.chat, .split.rating");
for (const exit of ["leave", "report"]) document.getElementById(exit).onclick = () => document.getElementById(`${exit}-dialog`).showModal();
root.addEventListener("submit", (event) => event.preventDefault());
new (frame.chat ? Chat : FormScreen)(root, frame, nothing, { get: nothing, set: nothing }).resume({ seconds: null, ...frame });
