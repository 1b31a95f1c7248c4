// The set-up pages: posting their forms, uploading files, and picking places on a map.

// Further out, a tap is too rough for a corner or a node.
const PICKING_ZOOM = 12;
const SAVED_KEY = "soilflow-saved";

/** The places in a text, for the map to show. The server has the last word on them. */
function typedPlaces(text) {
  const pairs = text.split("\n").map((line) => line.match(/^\s*(-?\d+(?:\.\d+)?)[,;\s]+(-?\d+(?:\.\d+)?)\s*$/));
  const places = pairs.filter(Boolean).map((pair) => [Number(pair[1]), Number(pair[2])]);
  return places.filter(([lat, lon]) => Math.abs(lat) <= 90 && Math.abs(lon) <= 180);
}

/** Shows what its form's control holds, and adds to that the place of each tap. */
class SetupMap extends Figure {
  #map;
  #control;
  #sketch;

  draw({ fields, nodes, control }) {
    this.#control = this.closest("form").elements[control];
    const map = (this.#map = L.map(this, { attributionControl: false, doubleClickZoom: false, scrollWheelZoom: false, maxZoom: 22 }));
    addBaseMap(map);
    L.control.scale({ imperial: false }).addTo(map);
    const known = L.featureGroup().addTo(map);
    for (const { name, geometry } of fields) {
      const shape = L.GeoJSON.geometryToLayer(geometry, { className: "shape field outline", interactive: false });
      shape.addTo(known);
      if (fields.length <= 30) shape.bindTooltip(element("div", "name", name), { permanent: true, direction: "center", offset: [0, -16] });
    }
    for (const { place } of nodes) L.circleMarker(place, { className: "shape node is-well", radius: 5, interactive: false }).addTo(known);
    this.#sketch = L.featureGroup();
    map.setView([20, 0], 1);
    this.#sketch.addTo(map);
    this.#follow();
    const home = [this.#sketch, known].map((group) => group.getBounds()).find((bounds) => bounds.isValid());
    if (home) map.fitBounds(home, { padding: [30, 30], maxZoom: 16, animate: false });

    map.on("click", ({ latlng }) => this.#pick(latlng));
    map.on("focus", () => map.scrollWheelZoom.enable());
    map.on("blur", () => map.scrollWheelZoom.disable());
    this.addEventListener("keydown", (event) => event.key === "Enter" && event.target === this && this.#pick(map.getCenter()));
    this.#control.addEventListener("input", () => this.#follow());
    this.#control.addEventListener("change", () => {
      const bounds = this.#sketch.getBounds();
      const isSeen = () => map.getBounds().contains(bounds) && map.getZoom() >= PICKING_ZOOM;
      if (bounds.isValid() && !isSeen()) map.fitBounds(bounds, { padding: [30, 30], maxZoom: 16, animate: false });
    });
  }

  get #isOutline() {
    return this.#control.matches("textarea");
  }

  #follow() {
    const places = typedPlaces(this.#control.value);
    this.#sketch.clearLayers();
    if (places.length > 1) L.polygon(places, { className: "sketch", interactive: false }).addTo(this.#sketch);
    for (const place of places) L.circleMarker(place, { className: "sketch", radius: 6, interactive: false }).addTo(this.#sketch);
  }

  #pick(place) {
    if (this.#map.getZoom() >= PICKING_ZOOM) return this.add(place.wrap());
    this.#map.setView(place, this.#map.getZoom() + 3, { animate: false });
  }

  add({ lat, lng }) {
    const line = `${lat.toFixed(6)}, ${lng.toFixed(6)}`;
    this.#control.value = this.#isOutline ? `${this.#control.value.trim()}\n${line}\n`.trimStart() : line;
    this.#control.scrollTop = this.#control.scrollHeight;
    const middle = this.#control.form.elements.field;
    if (middle) middle.value = "";
    this.#follow();
  }

  undo() {
    this.#control.value = this.#control.value.trim().split("\n").slice(0, -1).join("\n");
    this.#follow();
  }

  show(place) {
    this.#map.setView(place, Math.max(16, this.#map.getZoom()), { animate: false });
  }

  dispose() {
    this.#map?.remove();
  }
}

customElements.define("setup-map", SetupMap);

function showOutcome(form, text, tone = "") {
  const note = form.querySelector("[data-outcome]");
  note.className = `note whole ${tone}`;
  note.textContent = text.trim();
  if (text) note.scrollIntoView({ block: "nearest" });
}

/** Runs one piece of work at a time for a form, and shows in it why the work failed. */
async function working(form, doing, work) {
  const earlier = form.work;
  form.work = (async () => {
    await earlier;
    form.ariaBusy = "true";
    showOutcome(form, doing);
    await work().catch((error) => showOutcome(form, error.message, "bad"));
    form.ariaBusy = null;
  })();
}

function saveForm(form, button) {
  const question = button.dataset.confirm;
  if (form.isSaving || (question && !confirm(question))) return;
  form.isSaving = true;
  working(form, "Working…", async () => {
    const answer = post("setup/save", new FormData(form, button)).then((response) => response.json());
    const { message, next } = await answer.finally(() => (form.isSaving = false));
    if (!next) return showOutcome(form, message, "good");
    form.isSaving = true;
    sessionStorage.setItem(SAVED_KEY, message);
    location.assign(next);
  });
}

/** Shows how the form's upload would be read. The markup is the server's. */
async function inspectUpload(form) {
  const markup = await (await post("setup/inspect", new FormData(form))).text();
  const review = document.getElementById("review");
  showOutcome(form, "");
  review.replaceChildren(...new DOMParser().parseFromString(markup, "text/html").body.children);
  review.focus({ preventScroll: true });
  review.scrollIntoView();
}

function uploadFiles(form, files) {
  working(form, "Uploading…", async () => {
    const id = form.elements.upload;
    id.value = "";
    document.getElementById("review")?.replaceChildren();
    let upload;
    for (const file of files) {
      const query = new URLSearchParams({ name: file.name, ...(upload && { upload }) });
      const response = await fetch(`setup/upload?${query}`, { method: "POST", body: file }).catch(() => {
        throw new Error(`${file.name} could not be uploaded. It may be a folder, or have over 1 GiB.`);
      });
      upload = await response.text();
      if (!response.ok) throw new Error(upload);
    }
    id.value = upload ?? "";
    if (form.id === "intake" && upload) await inspectUpload(form);
    else showOutcome(form, "");
  });
}

/** Shows only the parts of a form that go with what is chosen in it. */
function showChosen(form) {
  for (const part of form.querySelectorAll("[data-when]")) {
    const cases = part.dataset.when.split(" ").map((own) => own.split("="));
    part.hidden = !cases.some(([name, value]) => form.elements[name].value === value);
  }
}

function findPlace(form) {
  const [place] = typedPlaces(form.querySelector("input[data-find]").value);
  if (place) form.querySelector("setup-map").show(place);
  else toast("Type a latitude and a longitude, such as 39.1012, -96.6105");
}

function locateViewer(map) {
  const found = ({ coords }) => {
    map.show([coords.latitude, coords.longitude]);
    map.add({ lat: coords.latitude, lng: coords.longitude });
    toast(`Your position is good to about ${Math.round(coords.accuracy)} m.`);
  };
  navigator.geolocation.getCurrentPosition(found, () => toast("This browser did not give your position."), { enableHighAccuracy: true });
}

function offerOwnZone(button) {
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  const zones = button.form.elements.time_zone;
  button.hidden = zones.value === timeZone || ![...zones.options].some((option) => option.value === timeZone);
  button.textContent = `Choose this device’s zone, ${timeZone}`;
  button.dataset.fill = JSON.stringify({ time_zone: timeZone });
}

function startSetup(setup) {
  setup.querySelectorAll("form").forEach(showChosen);
  setup.querySelectorAll("[data-own-zone]").forEach(offerOwnZone);
  // Browsers give a position only over HTTPS, or on this machine.
  for (const button of setup.querySelectorAll("[data-locate]")) button.hidden = !isSecureContext;
  const saved = document.getElementById("saved");
  saved.textContent = sessionStorage.getItem(SAVED_KEY);
  sessionStorage.removeItem(SAVED_KEY);
  if (saved.textContent) saved.focus();

  setup.addEventListener("submit", (event) => {
    event.preventDefault();
    const { target: form, submitter } = event;
    if (submitter?.hasAttribute("data-inspect")) working(form, "Reading…", () => inspectUpload(form));
    else if (submitter) saveForm(form, submitter);
  });
  setup.addEventListener("click", ({ target }) => {
    const button = target.closest('button[type="button"]');
    if (!button) return;
    const { form, dataset } = button;
    if ("find" in dataset) findPlace(form);
    if ("locate" in dataset) locateViewer(form.querySelector("setup-map"));
    if ("undo" in dataset) form.querySelector("setup-map").undo();
    for (const [name, value] of Object.entries(JSON.parse(dataset.fill ?? "{}"))) form.elements[name].value = value;
  });
  setup.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !event.target.matches("input[data-find]")) return;
    event.preventDefault();
    findPlace(event.target.form);
  });
  setup.addEventListener("input", ({ target }) => {
    // What is taken in must be what was shown.
    if (!target.closest("#review")) return;
    target.form.querySelector('[value="take-in"]')?.remove();
    target.form.querySelector("[data-inspect]").classList.add("primary");
  });
  setup.addEventListener("change", ({ target }) => {
    const { form } = target;
    showChosen(form);
    if (target.type === "file") uploadFiles(form, [...target.files]);
    if (target.name === "kind" && form.elements.upload.value) {
      document.getElementById("review").replaceChildren();
      working(form, "Reading…", () => inspectUpload(form));
    }
    const place = target.selectedOptions?.[0]?.dataset.place;
    if (!place) return;
    form.elements.position.value = place;
    for (const type of ["input", "change"]) form.elements.position.dispatchEvent(new Event(type));
  });
  for (const zone of setup.querySelectorAll(".drop")) {
    for (const type of ["dragover", "dragleave", "drop"]) {
      zone.addEventListener(type, (event) => {
        event.preventDefault();
        zone.classList.toggle("over", type === "dragover");
        if (type !== "drop") return;
        zone.control.files = event.dataTransfer.files;
        uploadFiles(zone.control.form, [...zone.control.files]);
      });
    }
  }
  // A page that Back brings out of the browser's cache shows the files as they were.
  window.addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
}

document.querySelectorAll("#setup").forEach(startSetup);
