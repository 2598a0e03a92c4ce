// Adds to pages that work without it: live updates, selection, keys and a theme.
"use strict";

const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// Before the first paint, so that a dark page never flashes white.
root.classList.add("js");
if (localStorage.theme) root.dataset.theme = localStorage.theme;

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  root.dataset.theme = next;
  if (next === system) localStorage.removeItem("theme");
  else localStorage.theme = next;
}

const refreshMillis = 2000;
const rendered = new Map(); // region's ID -> its HTML as the server last sent it
let paused = false;

function showLive(state) {
  const button = document.getElementById("live");
  if (button) button.dataset.state = button.textContent = state;
}

// Nothing may move under someone who is selecting it, or about to press it.
function inUse(region) {
  const selection = getSelection();
  return region.querySelector(":checked, :focus-visible, :active, .list tbody:hover") !== null ||
    (!selection.isCollapsed && selection.containsNode(region, true));
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(15000) });
  const next = new DOMParser().parseFromString(await response.text(), "text/html");
  if (next.title !== document.title) {
    // Signed out, or the broker has gone or come back.
    location.reload();
    return false;
  }
  let waiting = false;
  for (const region of all("[data-refresh]")) {
    const fresh = next.getElementById(region.id);
    if (!fresh || fresh.innerHTML === rendered.get(region.id)) continue;
    if (inUse(region)) {
      waiting = true;
      continue;
    }
    rendered.set(region.id, fresh.innerHTML);
    region.replaceChildren(...fresh.childNodes);
  }
  const live = waiting || "live" in next.body.dataset;
  showLive(paused ? "Paused" : waiting ? "Holding still" : "Live");
  if (!live) document.getElementById("live")?.remove();
  return live;
}

async function keepFresh() {
  for (const region of all("[data-refresh]")) rendered.set(region.id, region.innerHTML);
  for (let live = true; live; ) {
    await new Promise((resolve) => setTimeout(resolve, refreshMillis));
    if (paused || document.hidden) continue;
    try {
      live = await refresh();
    } catch {
      showLive("Offline");
    }
  }
}

function moveFocus(step) {
  const rows = all("a.row");
  const at = rows.findIndex((link) => link.closest("tr").contains(document.activeElement));
  rows[Math.max(at + step, 0)]?.focus();
}

let previousKey = "";

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape") return document.activeElement.blur();
  if (event.target.matches("input:not([type=checkbox]), select")) return;
  const going = previousKey === "g";
  previousKey = event.key;
  if (going) return all("nav a").find((link) => link.dataset.key === event.key)?.click();
  switch (event.key) {
    case "/": {
      event.preventDefault();
      const search = document.getElementById("search");
      return search ? (search.focus(), search.select()) : location.assign("/events#search");
    }
    case "j":
      return moveFocus(1);
    case "k":
      return moveFocus(-1);
    case "x":
      return event.target.closest("tr")?.querySelector("[type=checkbox]")?.click();
  }
}

function onClick({ target }) {
  if (target.closest("#theme")) return switchTheme();
  if (target.closest("#live")) return showLive((paused = !paused) ? "Paused" : "Live");
  if (!target.closest("a, button, input, .tick") && getSelection().isCollapsed) target.closest("tr")?.querySelector("a.row")?.click();
}

function onChange({ target }) {
  if (target.matches(".filters select")) target.form.requestSubmit();
  if (target.id === "select-page") for (const box of all("[name=item]", target.form)) box.checked = target.checked;
}

document.addEventListener("keydown", onKey);
document.addEventListener("click", onClick);
document.addEventListener("change", onChange);
document.addEventListener("DOMContentLoaded", () => {
  // A reload should not report an action a second time.
  if (document.getElementById("notice")) {
    const url = new URL(location.href);
    url.searchParams.delete("did");
    url.searchParams.delete("n");
    history.replaceState(null, "", url);
  }
  const further = document.querySelector("a[data-continue]");
  if (further) location.replace(further.href);
  if ("live" in document.body.dataset) keepFresh();
});
