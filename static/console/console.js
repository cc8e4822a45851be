// <form data-confirm="…">, or a button of it, asks before it is sent.
document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// <button data-print> prints the page.
document.addEventListener("click", (event) => {
  if (event.target.closest("[data-print]")) print();
});

// <div id="…" data-refresh="SECONDS"> is replaced by the same element of a fresh copy of the page,
// for as long as that copy has the attribute. It waits while somebody clicks, tabs or selects in it.
async function refresh(id) {
  const region = document.getElementById(id);
  const busy = region.querySelector(":active, :focus-visible") || (!getSelection().isCollapsed && region.contains(getSelection().anchorNode));
  if (!document.hidden && !busy) {
    const response = await fetch(location.href).catch(() => null);
    const page = response?.ok && new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page && page.getElementById(id);
    if (fresh && !fresh.isEqualNode(region)) region.replaceWith(fresh);
    document.getElementById(id).classList.toggle("stale", !fresh);
  }
  schedule(document.getElementById(id));
}

function schedule(region) {
  if (region.dataset.refresh) setTimeout(refresh, 1000 * region.dataset.refresh, region.id);
}

document.addEventListener("DOMContentLoaded", () => document.querySelectorAll("[data-refresh]").forEach(schedule));

// A new study's link name follows its title, until somebody types one.
document.addEventListener("input", ({ target }) => {
  const slug = target.matches("#new-study [name=title]") && target.form.elements.slug;
  if (!slug || (slug.value && slug.value !== slug.dataset.offered)) return;
  const words = target.value.toLowerCase().normalize("NFKD").replace(/\p{M}/gu, "").match(/[a-z0-9]+/g) ?? [];
  slug.value = slug.dataset.offered = words.join("-").slice(0, slug.maxLength);
});

// The theme would write a chosen file's name into whichever text field is near, taking it for its own widget.
document.addEventListener("change", (event) => {
  if (event.target.matches(".console [type=file]")) event.stopPropagation();
}, true);
