// Keeps a page current, and keeps the reader's place and unsent note. Everything else works without this script.
"use strict";

const EVERY_MS = 2000;
const TIMEOUT_MS = 10000;

const regions = (root) => root.querySelectorAll("[data-live]");
const openedIn = (root) => [...root.querySelectorAll("details[open][id]")].map((details) => details.id);
// As the server sent them: the reader changes the real ones by opening and typing.
const sent = new Map([...regions(document)].map((region) => [region.id, region.innerHTML]));
let version = document.body.dataset.version;

// Leaves alone what has not changed, and carries over what the reader opened, typed and focused.
function replace(region, html) {
  if (!region || sent.get(region.id) === html) return;
  sent.set(region.id, html);
  const opened = openedIn(region);
  const typed = [...region.querySelectorAll("input[type=text][id]")].map((input) => [input.id, input.value]);
  const focused = region.contains(document.activeElement) && document.activeElement.closest("[id]").id;
  region.innerHTML = html;
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  for (const [id, value] of typed) document.getElementById(id)?.setAttribute("value", value);
  const again = focused && document.getElementById(focused);
  if (again) (again.querySelector(":scope > summary") ?? again).focus({ preventScroll: true });
  centreMaps(region);
}

// On a phone the map is wider than the screen, and the suspect is what matters.
function centreMaps(root) {
  for (const node of root.querySelectorAll(".map .cause, .map .suspect")) {
    const map = node.closest(".map");
    const [inner, outer] = [node.getBoundingClientRect(), map.getBoundingClientRect()];
    map.scrollLeft += inner.left + inner.width / 2 - (outer.left + outer.width / 2);
  }
}

async function refresh() {
  const address = location.href;
  const headers = version ? { "If-None-Match": version } : {};
  const reply = await fetch(address, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (reply.status === 304) return;
  document.querySelector("#stale a").hidden = reply.status !== 401;
  if (!reply.ok) throw new Error(reply.status === 401 ? "You are signed out." : `Inquest answered ${reply.status}.`);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (address !== location.href) return;
  version = page.body.dataset.version;
  document.title = page.title;
  for (const fresh of regions(page)) replace(document.getElementById(fresh.id), fresh.innerHTML);
}

// A page that has stopped updating must not look like an incident that has stopped changing.
async function refreshOrWarn() {
  const stale = document.getElementById("stale");
  try {
    await refresh();
    stale.hidden = true;
  } catch (error) {
    stale.querySelector("span").textContent = error.name === "Error" ? error.message : "Inquest does not answer.";
    stale.hidden = false;
  }
}

async function keepCurrent() {
  if (!document.hidden) await refreshOrWarn();
  setTimeout(keepCurrent, EVERY_MS);
}

const search = document.getElementById("search");
search?.addEventListener("input", () => {
  history.replaceState(null, "", `?${new URLSearchParams(new FormData(search.form))}`);
  version = undefined;
  refreshOrWarn();
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || !search || event.target === search) return;
  event.preventDefault();
  search.focus();
});

// Signing in leaves the page, and so does a form that a restart has made stale. This tab remembers what was there.
const DRAFT = `draft ${location.pathname}`;
const PLACE = `place ${location.pathname}`;

function restoreDraft() {
  const [note, draft] = [document.getElementById("note"), sessionStorage.getItem(DRAFT)];
  if (!note || !draft) return;
  if (draft.trim() === note.dataset.saved) sessionStorage.removeItem(DRAFT);
  else note.value = draft;
}

function restorePlace() {
  const place = JSON.parse(sessionStorage.getItem(PLACE));
  if (!place || sent.size === 0) return;
  sessionStorage.removeItem(PLACE);
  for (const id of place.opened) document.getElementById(id)?.setAttribute("open", "");
  scrollTo(0, place.top);
}

addEventListener("input", ({ target }) => {
  if (target.id === "note") sessionStorage.setItem(DRAFT, target.value);
});
addEventListener("click", ({ target }) => {
  const link = target.closest("a[href^='/login'], #stale a");
  if (link) sessionStorage.setItem(PLACE, JSON.stringify({ top: scrollY, opened: openedIn(document) }));
});

centreMaps(document);
if (sent.size > 0) setTimeout(keepCurrent, EVERY_MS);
// Last, since a browser may refuse its storage.
restoreDraft();
restorePlace();
