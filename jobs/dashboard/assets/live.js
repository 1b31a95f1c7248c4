// Keeps the page current: after a commit it is fetched again and merged into the one on show.

const LEAST_PAUSE_MS = 1500;
// Values age without any commit.
const MOST_PAUSE_MS = 30_000;
// Three of the server's heartbeats.
const SILENCE_MS = 18_000;
const RETRY_MS = 3000;
const FETCH_TIMEOUT_MS = 45_000;
// A large page is fetched less often, to spare a phone's data.
const BYTES_PER_MS = 30;
// What the viewer has unfolded, how tables fit, and what the page was loaded with.
const KEPT_ATTRIBUTES = ["open", "data-fit", "data-version", "data-base-map"];

const live = {
  events: null,
  fetching: null,
  heardAt: Date.now(),
  shownAt: Date.now(),
  notBefore: 0,
  isBehind: false,
  // Why the event stream, or the last fetch, has failed.
  faults: {},
};

function report(source, fault) {
  live.faults[source] = fault;
  const shown = live.faults.fetch ?? live.faults.events;
  const banner = document.getElementById("lost");
  const text = shown ? `${shown} What you see is from ${clock(new Date(live.shownAt))}. Trying again…` : "";
  if (banner.textContent !== text) banner.textContent = text;
  banner.hidden = !shown;
  document.body.classList.toggle("lost", Boolean(shown));
  document.getElementById("pulse").textContent = shown ? "Offline" : "Live";
}

function merge(next) {
  const page = document.getElementById("page");
  const incoming = next.getElementById("page");
  // New scripts, or another base map, need a reload, which must not cost what has been typed.
  const isOutdated = ["version", "baseMap"].some((name) => incoming.dataset[name] !== page.dataset[name]);
  if (isOutdated && !page.querySelector("[data-kept] form")) return location.reload();
  localiseTimes(incoming);
  document.title = next.title;
  Idiomorph.morph(page, incoming, {
    callbacks: {
      beforeNodeMorphed(shown, fresh) {
        if (!(shown instanceof Figure)) return !shown.hasAttribute?.("data-kept");
        shown.dataset.spec = fresh.dataset.spec;
        return false;
      },
      beforeAttributeUpdated: (name, node) => !KEPT_ATTRIBUTES.includes(name) && !(name === "value" && node.matches("input")),
    },
  });
  fitTables();
}

async function refresh() {
  live.fetching?.abort();
  const fetching = (live.fetching = new AbortController());
  const timer = setTimeout(() => fetching.abort(), FETCH_TIMEOUT_MS);
  const start = Date.now();
  live.isBehind = false;
  try {
    const response = await fetch(location.href, { signal: fetching.signal });
    if (response.status === 401) return location.reload();
    const text = await response.text();
    const next = new DOMParser().parseFromString(text, "text/html");
    if (!next.getElementById("page")) throw new Error("no page");
    merge(next);
    live.shownAt = Date.now();
    live.notBefore = Date.now() + Math.max(LEAST_PAUSE_MS, 4 * (Date.now() - start), text.length / BYTES_PER_MS);
    report("fetch", null);
  } catch (error) {
    if (live.fetching !== fetching) return;
    Object.assign(live, { isBehind: true, notBefore: Date.now() + RETRY_MS });
    report("fetch", error.message === "no page" ? "The server cannot update this page." : "Lost the server.");
  } finally {
    clearTimeout(timer);
    if (live.fetching === fetching) live.fetching = null;
  }
}

function listen() {
  live.events?.close();
  live.heardAt = Date.now();
  const events = (live.events = new EventSource("events"));
  events.onmessage = ({ data }) => {
    live.heardAt = Date.now();
    live.isBehind ||= data !== document.getElementById("page").dataset.commit;
    report("events", null);
  };
  events.onerror = () => {
    events.close();
    // Makes the next try fall due shortly.
    live.heardAt = Date.now() - SILENCE_MS + RETRY_MS;
    live.isBehind = true;
    // Leaving the page ends the stream too, and should not flash the banner.
    setTimeout(() => live.events === events && report("events", "Lost the server."), 1000);
  };
}

// A browser allows six connections to a server, so a tab that is out of sight gives up its own.
function hush() {
  live.events?.close();
  live.events = null;
}

function tick() {
  if (document.hidden) return hush();
  if (!live.events) listen();
  if (Date.now() - live.heardAt > SILENCE_MS) {
    report("events", "Lost the server.");
    listen();
  }
  const isDue = live.isBehind || Date.now() - live.shownAt > MOST_PAUSE_MS;
  if (isDue && !live.fetching && Date.now() >= live.notBefore) refresh();
}

/** Shows the same page with another query, keeping everything else as it is. Back undoes a step. */
function ask(address, isStep = true) {
  history[isStep && String(address) !== location.href ? "pushState" : "replaceState"](null, "", address);
  return showAddress();
}

async function showAddress() {
  document.body.classList.add("busy");
  await refresh();
  if (!live.fetching) document.body.classList.remove("busy");
}

async function acknowledge(button) {
  button.disabled = true;
  try {
    toast(await (await post("acknowledge", { alert_id: button.dataset.acknowledge })).text());
    refresh();
  } catch (error) {
    toast(`Not acknowledged. ${error.message}`);
    button.disabled = false;
  }
}

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-acknowledge]");
  if (button) return acknowledge(button);
  const link = event.target.closest('a[href^="?"]');
  if (!link || link.closest("[data-kept]") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const list = link.hasAttribute("data-pages") && link.closest("section");
  await ask(link.href);
  if (list && list.getBoundingClientRect().top < 0) list.scrollIntoView();
});

let typingTimer;

document.addEventListener("input", ({ target }) => {
  if (!target.hasAttribute("data-asks")) return;
  const address = new URL(location.href);
  address.searchParams.set(target.name, target.value);
  if (target.matches("select")) return ask(address);
  address.searchParams.delete("page");
  clearTimeout(typingTimer);
  // A search is one step, however many letters it has.
  const isStep = !new URL(location.href).searchParams.get(target.name);
  typingTimer = setTimeout(ask, 250, address, isStep);
});

window.addEventListener("popstate", () => {
  clearTimeout(typingTimer);
  const asked = new URL(location.href).searchParams;
  for (const input of document.querySelectorAll("input[data-asks]")) input.value = asked.get(input.name) ?? "";
  showAddress();
});

document.addEventListener("visibilitychange", tick);
window.addEventListener("pagehide", hush);
setInterval(tick, 250);
tick();
