const SHOWN_SECONDS = 90;
const SPOKEN_SECONDS = [60, 15];

const badge = document.getElementById("countdown");
let timer;

export function announce(text) {
  document.getElementById("announcer").textContent = text;
}

/** Count down the end of a time limit. Null clears it. */
export function countDown(seconds, label = "Time left") {
  clearInterval(timer);
  badge.hidden = true;
  if (seconds === null) return;
  const end = Date.now() + seconds * 1000;
  const update = () => {
    const left = Math.max(0, Math.round((end - Date.now()) / 1000));
    badge.hidden = left > SHOWN_SECONDS;
    badge.textContent = `${label} ${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}`;
    if (SPOKEN_SECONDS.includes(left)) announce(`${label}: ${left} seconds`);
  };
  update();
  timer = setInterval(update, 1000);
}
