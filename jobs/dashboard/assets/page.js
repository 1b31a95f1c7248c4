// What the other scripts share. They are served after this one, as a single module.

const DAY_PARTS = { day: "numeric", month: "short" };
const CLOCK_PARTS = { hour: "numeric", minute: "2-digit" };
const formats = new Map();

/** A time in the viewer's language and zone. */
function formatted(date, parts) {
  const key = JSON.stringify(parts);
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat(undefined, parts));
  return formats.get(key).format(date);
}

function clock(date) {
  const isThisYear = date.getFullYear() === new Date().getFullYear();
  return formatted(date, { ...DAY_PARTS, ...CLOCK_PARTS, year: isThisYear ? undefined : "numeric" });
}

/** The start, in the viewer's zone, of a calendar day that is stored as its midnight in UTC. */
function localDay(date) {
  return new Date(date.getUTCFullYear(), date.getUTCMonth(), date.getUTCDate());
}

/** Rewrites what src/times.rs wrote. */
function localiseTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    const show = time.dataset.show;
    const timeZone = show === "calendar" ? "UTC" : undefined;
    if (show === "clock") time.textContent = clock(date);
    else if (show) time.textContent = formatted(date, { ...DAY_PARTS, year: "numeric", timeZone });
    if (!timeZone) time.title = formatted(date, { dateStyle: "medium", timeStyle: "long" });
  }
}

/** Strings among the children become text, never markup. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** Resolves to the response, or throws the server's own words. */
async function post(address, fields, signal) {
  const request = fetch(address, { method: "POST", body: new URLSearchParams(fields), signal });
  const response = await request.catch(() => {
    throw new Error("The server did not answer.");
  });
  if (response.status === 401) throw new Error("You are signed out. Reload the page to sign in.");
  if (!response.ok) throw new Error(await response.text());
  return response;
}

let toastTimer;

function toast(text) {
  const box = document.getElementById("toast");
  box.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.textContent = ""), 6000);
}

/** An element that draws what its `data-spec` describes, and draws again when that changes. */
class Figure extends HTMLElement {
  static observedAttributes = ["data-spec"];
  #drawn;

  connectedCallback() {
    this.attributeChangedCallback();
  }

  attributeChangedCallback() {
    // Once the whole update is in, so that the element has its final size.
    queueMicrotask(() => {
      if (!this.isConnected || this.#drawn === this.dataset.spec) return;
      this.#drawn = this.dataset.spec;
      this.draw(JSON.parse(this.#drawn));
    });
  }

  disconnectedCallback() {
    // An update may only be moving it.
    queueMicrotask(() => this.isConnected || this.dispose());
  }
}

localiseTimes(document);
