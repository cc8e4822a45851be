// Browsers may deny storage to a framed page. Only conveniences are kept here, so the study goes on.
function store(name) {
  return {
    get(key) {
      try { return JSON.parse(window[name].getItem(`evalsite:${key}`)); } catch { return null; }
    },
    set(key, value) {
      try {
        if (value === null) window[name].removeItem(`evalsite:${key}`);
        else window[name].setItem(`evalsite:${key}`, JSON.stringify(value));
      } catch { /* see above */ }
    },
  };
}

export const tab = store("sessionStorage");
export const browser = store("localStorage");

export function randomId() {
  return [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}
