// The storm page's map: plate carrée in SVG, stretched for the storm's latitude.
"use strict";

const STRIKE_COLOURS = new Map([
  [0.05, "#edf8b1"], [0.1, "#c3e7b4"], [0.2, "#75c9bd"], [0.3, "#37acc3"],
  [0.5, "#1e80b8"], [0.7, "#234da0"], [0.9, "#162874"],
]);
const DAY_COLOURS = ["#471365", "#3b528b", "#24868e", "#35b779", "#b0dd2f"];

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

class StormMap {
  constructor(view, extras) {
    this.view = view;
    this.extras = extras; // previous: [[lon, lat]], later: [[lon, lat]]
    const [west, south, east, north] = view.bounds;
    this.middle = (west + east) / 2;
    this.stretch = (1000 / 1.45) / (north - south);
    this.scale = 1000 / (east - west);
    this.whole = [0, 0, 1000, 1000 / 1.45];
    this.box = [...this.whole];
    this.node = svg("svg", { class: "map", role: "img", "aria-label": `Map of ${view.title}` });
    this.node.addEventListener("pointermove", (event) => {
      if (!event.buttons) return;
      const perPixel = this.box[2] / this.node.clientWidth;
      this.show(this.box[0] - event.movementX * perPixel, this.box[1] - event.movementY * perPixel, this.box[2]);
    });
    this.show(0, 0, 1000);
  }

  show(x, y, width) {
    const height = width / 1.45;
    const within = (value, most) => Math.max(0, Math.min(value, most));
    this.box = [within(x, this.whole[2] - width), within(y, this.whole[3] - height), width, height];
    this.node.setAttribute("viewBox", this.box.join(" "));
    this.node.setAttribute("font-size", width / (innerWidth < 600 ? 36 : 72));
  }

  zoom(factor) {
    const [x, y, width, height] = this.box;
    const next = Math.max(60, Math.min(width / factor, 1000));
    this.show(x + (width - next) / 2, y + (height - next / 1.45) / 2, next);
  }

  xy(lon, lat) {
    return [(lon - this.view.bounds[0]) * this.scale, (this.view.bounds[3] - lat) * this.stretch];
  }

  near(lon) {
    return lon + 360 * Math.round((this.middle - lon) / 360);
  }

  path(lines, kind, style = "") {
    const piece = (line) => line.map(([lon, lat], k) => (k ? "L" : "M") + this.xy(lon, lat).map((v) => v.toFixed(1))).join("");
    return svg("path", { class: kind, style, d: lines.map(piece).join("") });
  }

  rings(rings, kind, style) {
    return this.path(rings.map((flat) => flat.flatMap((lon, k) => (k % 2 ? [] : [[lon, flat[k + 1]]]))), kind, style);
  }

  dots(points, kind) {
    return this.path(points.map((point) => [point, point]), kind);
  }

  label(lon, lat, text) {
    const [x, y] = this.xy(lon, lat);
    return svg("text", { x, y, dx: "0.4em", dy: "-0.4em" }, text);
  }

  graticule() {
    const [west, south, east, north] = this.view.bounds;
    const step = [2, 5, 10, 20, 30].find((size) => (east - west) / size < 10) ?? 60;
    const ticks = (from, to) => Array.from({ length: Math.floor(to / step) - Math.ceil(from / step) + 1 }, (_, k) => (Math.ceil(from / step) + k) * step);
    const [lons, lats] = [ticks(west, east), ticks(south, north)];
    const lines = [...lons.map((x) => [[x, south], [x, north]]), ...lats.map((y) => [[west, y], [east, y]])];
    return [
      this.path(lines, "grid"),
      ...lons.map((x) => this.label(x, south, degrees(x, "EW", 0))),
      ...lats.map((y) => this.label(west, y, degrees(y, "NS", 0))),
    ];
  }

  circle(row, km) {
    const [lat, angle, degree] = [row.lat * Math.PI / 180, km / 6371, 180 / Math.PI];
    return Array.from({ length: 73 }, (_, k) => {
      const bearing = k * Math.PI / 36;
      const sine = Math.sin(lat) * Math.cos(angle) + Math.cos(lat) * Math.sin(angle) * Math.cos(bearing);
      const turn = Math.atan2(Math.sin(bearing) * Math.sin(angle) * Math.cos(lat), Math.cos(angle) - Math.sin(lat) * sine);
      return [this.near(row.lon) + turn * degree, Math.asin(sine) * degree];
    });
  }

  // The window that holds this lead: probabilities are published for whole days.
  strikeMap(lead, radius) {
    return this.view.strike.find((map) => map.radius === radius && map.window >= lead);
  }

  draw(lead, radius, shown) {
    const { view, extras } = this;
    const part = (track, from, to) => track.filter(([hour]) => hour >= from && hour <= to).map((point) => point.slice(1));
    const members = Object.entries(view.tracks).filter(([member]) => member !== "0").map(([, track]) => track);
    const known = view.summary.filter((row) => row.lat !== null && row.lead_h <= lead);
    const now = known.find((row) => row.lead_h === lead);
    const nearby = (points) => points.map(([lon, lat]) => [this.near(lon), lat]);
    const observed = [...view.observed, ...nearby(extras.later)];
    const days = Array.from({ length: Math.ceil(lead / 24) }, (_, day) => day).reverse();
    const layers = {
      strike: () => (this.strikeMap(lead, radius)?.areas ?? []).map(([level, rings]) => this.rings(rings, "", `fill:${STRIKE_COLOURS.get(level)}`)),
      coast: () => [this.rings(view.land, "coast"), ...this.graticule()],
      members: () => [
        ...days.map((day) => this.path(members.map((track) => part(track, 24 * day, Math.min(24 * day + 24, lead))), "member", `stroke:${DAY_COLOURS[Math.min(day, 4)]}`)),
        this.dots(members.flatMap((track) => part(track, lead, lead)), "spot"),
      ],
      previous: () => [this.path([nearby(extras.previous)], "previous")],
      observed: () => [this.path([observed], "observed"), this.dots(observed, "fix")],
      control: () => [this.path([part(view.tracks[0] ?? [], 0, lead)], "control")],
      mean: () => [
        this.path([known.map((row) => [this.near(row.lon), row.lat])], "mean"),
        ...known.filter((row) => row.lead_h % 24 === 0 && row.lead_h).map((row) => this.label(this.near(row.lon), row.lat, `${row.lead_h} h`)),
      ],
      circles: () => (now?.circle_67_km == null ? [] : [this.path([this.circle(now, now.circle_67_km)], "circle"), this.path([this.circle(now, now.circle_90_km)], "circle wide")]),
      places: () => [
        this.dots(view.places.map((place) => [this.near(place.lon), place.lat]), "place"),
        ...view.places.slice(0, 20).map((place) => this.label(this.near(place.lon), place.lat, place.name)),
      ],
    };
    const drawn = Object.entries(layers).filter(([name]) => name === "coast" || shown.has(name));
    this.node.replaceChildren(this.rings(view.land, "land"), ...drawn.map(([name, make]) => svg("g", { "data-layer": name }, ...make())));
  }
}

function degrees(value, letters, digits = 1) {
  const wrapped = letters === "EW" ? ((value % 360) + 540) % 360 - 180 : value;
  return `${Math.abs(wrapped).toFixed(digits)}°${wrapped % 180 ? letters[wrapped < 0 ? 1 : 0] : ""}`;
}
