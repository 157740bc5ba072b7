// Keeps a page current. Everything works without this script, except that.
"use strict";

const EVERY_MS = 2000;
const TIMEOUT_MS = 10000;

const regions = (root) => root.querySelectorAll("[data-live]");
// As the server sent them: the reader changes the real ones by opening and typing.
const sent = new Map([...regions(document)].map((region) => [region.id, region.innerHTML]));
let version = document.body.dataset.version;

// Leaves alone what has not changed, and carries over what the reader opened, typed and focused.
function replace(region, html) {
  if (!region || sent.get(region.id) === html) return;
  sent.set(region.id, html);
  const opened = [...region.querySelectorAll("details[open][id]")].map((details) => details.id);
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

centreMaps(document);
if (sent.size > 0) setTimeout(keepCurrent, EVERY_MS);
