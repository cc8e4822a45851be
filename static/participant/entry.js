import { browser, randomId, tab } from "./storage.js";

const link = location.pathname + location.search;

/** The token in the address, or the one that this browser got for this personal link. */
export function knownToken() {
  return location.hash.slice(1) || browser.get(link) || tab.get(`framed:${link}`);
}

/** Wait for a choice on the consent form, and give the token that the server returns for it. */
export function askConsent(form) {
  // Kept until it is answered, so that trying again after a lost answer makes no second participant.
  const nonce = tab.get(`nonce:${link}`) ?? randomId();
  tab.set(`nonce:${link}`, nonce);
  return new Promise((resolve) => {
    form.onsubmit = async (event) => {
      event.preventDefault();
      const body = new URLSearchParams([...new FormData(form), ["choice", event.submitter.value], ["nonce", nonce]]);
      const answer = await fetch(`${location.pathname}join${location.search}`, { method: "POST", body })
        .then((response) => response.json())
        .catch(() => ({ refused: "The study could not be reached. Please try again." }));
      if (!answer.token) {
        form.querySelector(".problem").textContent = answer.refused;
        if (answer.may_give_up) form.querySelector("#give-up")?.removeAttribute("hidden");
        return;
      }
      tab.set(`nonce:${link}`, null);
      if (answer.identified) browser.set(link, answer.token);
      // Reloading a framing page resets the frame's address, and the token with it.
      if (window.top !== window) tab.set(`framed:${link}`, answer.token);
      resolve(answer.token);
    };
  });
}
