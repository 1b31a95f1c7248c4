// Draws the map that src/map describes. Leaflet takes a string for HTML, so it is given elements.

// From the bottom up.
const PANES = ["zone", "field", "spot", "node"];
// The style sheet cuts a longer name short.
const LABEL_PX = 100;
// A tooltip is short. A click gives all the lines.
const TIP_LINES = 4;
// The server is asked for a value once the pointer has rested this long.
const REST_MS = 60;

const lines = (texts) => texts.map((text) => element("div", "", text));

/** Lays the farm's base map under a Leaflet map, and returns whether it has one. */
function addBaseMap(map) {
  const { baseMap } = document.getElementById("page").dataset;
  if (!baseMap) return false;
  const { url, attribution, max_zoom: maxNativeZoom } = JSON.parse(baseMap);
  // OpenStreetMap's tile policy asks for a Referer.
  L.tileLayer(url, { maxNativeZoom, maxZoom: 22, referrerPolicy: "origin" }).addTo(map);
  const credit = L.control({ position: "topright" });
  credit.onAdd = () => element("div", "credit", attribution);
  if (attribution) credit.addTo(map);
  return true;
}

class FarmMap extends Figure {
  #map;
  #home;
  #images = new Map();
  #resizes;
  // By their JSON, so that an update leaves alone what has not changed.
  #shapes = new Map();
  #isMoved = false;
  #spec;
  // Follows the pointer.
  #tooltip = L.tooltip({ opacity: 1, offset: [10, 0] });
  #pointed;
  // The place and the shape whose details are on show, and its mark.
  #picked;
  #pin = L.circleMarker([0, 0], { pane: "node", className: "pin", radius: 7, interactive: false });

  #start() {
    const map = (this.#map = L.map(this, {
      attributionControl: false,
      zoomControl: false,
      zoomSnap: 0,
      maxZoom: 22,
      // The wheel, or one finger, scrolls the page until the map is clicked or tapped.
      scrollWheelZoom: false,
      dragging: !L.Browser.mobile,
    }));
    map.on("focus click", () => [map.scrollWheelZoom, map.dragging].forEach((handler) => handler.enable()));
    map.on("blur", () => map.scrollWheelZoom.disable());
    map.on("zoomend", () => this.#fitLabels());
    map.on("click", ({ latlng, originalEvent }) => this.#choose(latlng, this.#shapeOf(originalEvent.target)));
    this.addEventListener("pointermove", (event) => event.pointerType === "mouse" && this.#point(event));
    this.addEventListener("pointerleave", () => this.#unpoint());
    this.addEventListener("keydown", (event) => this.#press(event));
    addBaseMap(map);
    PANES.forEach((name, index) => (map.createPane(name).style.zIndex = 410 + index));
    for (const type of ["pointerdown", "keydown"]) {
      this.addEventListener(type, ({ key }) => (this.#isMoved ||= !["Tab", "Shift"].includes(key)));
    }

    const zoom = L.control.zoom({ position: "bottomright" }).addTo(map);
    const home = element("a", "", "⌂");
    Object.assign(home, { href: "#", title: "Show everything", role: "button", ariaLabel: "Show everything" });
    L.DomEvent.on(home, "click", (event) => {
      L.DomEvent.stop(event);
      this.#isMoved = false;
      this.#goHome();
    });
    zoom.getContainer().append(home);
    L.control.scale({ imperial: false }).addTo(map);
    this.#resizes = new ResizeObserver(() => {
      map.invalidateSize();
      this.#goHome();
    });
    this.#resizes.observe(this);
  }

  #goHome() {
    if (this.#isMoved) return;
    const margins = { paddingTopLeft: [16, 16], paddingBottomRight: [16, 46] };
    this.#map.fitBounds(this.#home, { ...margins, maxZoom: 19, animate: false });
  }

  draw(spec) {
    const { bounds, images, shapes } = spec;
    const isSameLayer = spec.layer === this.#spec?.layer;
    this.#spec = spec;
    if (!this.#map) this.#start();
    const home = bounds ? L.latLngBounds(bounds) : L.geoJSON(shapes.map((shape) => shape.geometry)).getBounds();
    if (!this.#home?.equals(home)) {
      this.#home = home;
      this.#goHome();
    }
    for (const [url, image] of this.#images) {
      if (images.some(([wanted]) => wanted === url)) continue;
      image.remove();
      this.#images.delete(url);
    }
    for (const [url, corners] of images.filter(([url]) => !this.#images.has(url))) {
      const image = L.imageOverlay(url, corners, { alt: spec.layer }).on("error", () => toast("A map’s image could not be loaded."));
      this.#images.set(url, image.addTo(this.#map));
    }

    const wanted = new Map(shapes.map((shape) => [JSON.stringify(shape), shape]));
    for (const [key, drawn] of this.#shapes) {
      if (wanted.has(key)) continue;
      drawn.layer.remove();
      drawn.label?.remove();
      this.#shapes.delete(key);
    }
    const radius = this.classList.toggle("crowded", shapes.length > 150) ? 3.5 : 6;
    // A few zones are each a stop for Tab. Among more, and for other shapes, the centre's cross chooses.
    const hasFewZones = shapes.filter((shape) => shape.kind === "zone").length <= 20;
    for (const [key, shape] of wanted) {
      if (!this.#shapes.has(key)) this.#shapes.set(key, { shape, ...this.#add(shape, radius, hasFewZones) });
    }
    this.#fitLabels();

    // Details outlast an update, with the new values.
    if (!this.#picked) return;
    const { at, drawn } = this.#picked;
    const same = drawn && [...this.#shapes.values()].find(({ shape }) => shape.tip[0] === drawn.shape.tip[0]);
    this.#pick(isSameLayer && (same || !drawn) ? { at, drawn: same } : null);
  }

  #shapeOf(target) {
    return [...this.#shapes.values()].find(({ layer, shape }) => layer.getElement() === target && shape.tip.length);
  }

  /** What there is to say of a place: its shape's lines, or else the image's value there. */
  async #describe(at, drawn) {
    if (drawn || !this.#spec.probe) return drawn?.shape.tip ?? [];
    const { lng, lat } = at.wrap();
    const response = await fetch(`${this.#spec.probe}&${new URLSearchParams({ lon: lng, lat })}`).catch(() => null);
    if (!response?.ok) return ["The value could not be read."];
    const said = await response.json();
    return said.length ? said : ["Not mapped here"];
  }

  #point(event) {
    if (event.buttons || event.target.closest(".leaflet-control")) return this.#unpoint();
    const at = (this.#pointed = this.#map.mouseEventToLatLng(event));
    const drawn = this.#shapeOf(event.target);
    const tell = async () => {
      const said = this.#pointed === at ? await this.#describe(at, drawn) : [];
      if (this.#pointed !== at) return;
      if (!said.length) return this.#unpoint();
      const shown = said.length > TIP_LINES ? [...said.slice(0, TIP_LINES - 1), "Click for more"] : said;
      this.#tooltip.setLatLng(at).setContent(element("div", "tip", ...lines(shown))).addTo(this.#map);
    };
    if (drawn) return tell();
    // The last spot's value must not stand beside this one.
    this.#tooltip.remove();
    setTimeout(tell, REST_MS);
  }

  #unpoint() {
    this.#pointed = null;
    this.#tooltip.remove();
  }

  #press(event) {
    if (event.key === "Escape") return this.#pick(null);
    if (!["Enter", " "].includes(event.key) || event.target.closest(".leaflet-control")) return;
    event.preventDefault();
    const { left, top, width, height } = this.getBoundingClientRect();
    const target = event.target === this ? document.elementFromPoint(left + width / 2, top + height / 2) : event.target;
    this.#choose(this.#map.getCenter(), this.#shapeOf(target));
  }

  /** A field or a node opens its page. Anything else tells its details here. */
  async #choose(at, drawn) {
    if (drawn?.shape.link && drawn.shape.kind !== "zone") return location.assign(drawn.shape.link);
    await this.#pick({ at, drawn });
    document.getElementById("map-details").scrollIntoView({ block: "nearest" });
  }

  async #pick(picked) {
    this.#picked?.drawn?.layer.getElement()?.classList.remove("picked");
    this.#picked = picked;
    const said = picked ? await this.#describe(picked.at, picked.drawn) : [];
    if (this.#picked !== picked) return;
    const panel = document.getElementById("map-details");
    this.#pin.remove();
    if (!said.length) return panel.replaceChildren();
    const { at, drawn } = picked;
    if (drawn) drawn.layer.getElement().classList.add("picked");
    else this.#pin.setLatLng(at).addTo(this.#map);

    const text = element("div", "tip", ...lines(said));
    if (drawn?.shape.link) text.append(Object.assign(element("a", "", "Open the field"), { href: drawn.shape.link }));
    // The same words are left alone, so that an update neither repeats them aloud nor takes the focus.
    if (panel.firstChild?.isEqualNode(text)) return;
    const close = Object.assign(element("button", "", "✕"), { ariaLabel: "Close the details" });
    close.addEventListener("click", () => this.#pick(null).then(() => this.focus()));
    panel.replaceChildren(text, close);
  }

  #add(shape, radius, hasFewZones) {
    const style = {
      pane: shape.kind,
      className: `shape ${shape.kind} ${shape.class}`,
      fillColor: shape.fill,
      interactive: shape.tip.length > 0,
    };
    const pointToLayer = (_, place) => L.circleMarker(place, { ...style, radius: shape.kind === "spot" ? 4 : radius });
    const layer = L.GeoJSON.geometryToLayer(shape.geometry, { ...style, pointToLayer }).addTo(this.#map);
    if (shape.class === "is-well") layer.bringToBack();
    if (shape.kind === "zone" && hasFewZones) {
      Object.assign(layer.getElement(), { tabIndex: 0, role: "button", ariaLabel: shape.tip[0] });
    }
    if (!shape.label) return { layer };

    const mark = shape.class.startsWith("is-") ? [element("span", `mark ${shape.class}`)] : [];
    const text = element("div", "label", ...mark, element("div", "words", ...lines(shape.label)));
    const icon = L.divIcon({ html: text, className: "anchor", iconSize: [0, 0] });
    const label = L.marker(layer.getCenter(), { icon, interactive: false, keyboard: false }).addTo(this.#map);
    return { layer, label, text, letters: Math.max(...shape.label.map((line) => line.length)) };
  }

  /** A field that is too small for its name keeps only its icon. */
  #fitLabels() {
    for (const { layer, text, letters } of this.#shapes.values()) {
      if (!text) continue;
      const bounds = layer.getBounds();
      const [west, east] = [bounds.getNorthWest(), bounds.getSouthEast()].map((corner) => this.#map.project(corner));
      const size = east.subtract(west);
      text.classList.toggle("tight", size.x < Math.min(letters * 7, LABEL_PX) + 26 || size.y < 44);
      text.classList.toggle("tiny", size.x < 36);
    }
  }

  dispose() {
    this.#resizes?.disconnect();
    this.#map?.remove();
  }
}

customElements.define("farm-map", FarmMap);
