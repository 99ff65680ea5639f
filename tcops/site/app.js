// The pages. Text from the store only ever becomes text nodes, and only files that the catalogue lists are loaded.
"use strict";

const LAYERS = {
  strike: "Strike probability", members: "Members", mean: "Ensemble mean", circles: "67 % and 90 % circles",
  control: "Control (dashed)", observed: "Observed (grey)", previous: "Previous run (magenta)", places: "Places",
};
const HIDDEN_AT_FIRST = ["members", "previous"];
let catalogue;

function tcopsLoaded(data) {
  document.currentScript.data = data;
}

function load(path) {
  return new Promise((resolve, reject) => {
    const script = h("script", { src: path });
    script.onload = () => { script.remove(); resolve(script.data); };
    script.onerror = () => { script.remove(); reject(new Error(`${path} could not be loaded`)); };
    document.head.append(script);
  });
}

function h(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

const link = (href, ...children) => h("a", { href }, ...children);
const route = (...parts) => "#" + parts.map(encodeURIComponent).join("/");
const when = (time) => `${time.slice(0, 10)} ${time.slice(11, 16)} UTC`;
const percent = (share) => (share == null ? "" : `${Math.round(100 * share)} %`);
const km = (value) => (value == null ? "" : `${Math.round(value)} km`);
const hoursSince = (time) => Math.round((Date.now() - Date.parse(time)) / 3.6e6);
const folderOf = (cycle, storm) => cycle.manifest.replace("manifest.json", storm.folder);
const stormName = (storm) => `${storm.name} ${storm.storm}${storm.invest ? " (invest)" : ""}`.trim();
const stormLink = (system, cycle, storm) => route(system.name, "storm", cycle.cycle, storm.folder);

function table(headings, rows) {
  const row = (tag, cells) => h("tr", {}, cells.map((cell) => h(tag, {}, cell)));
  return h("div", { class: "scroll" }, h("table", {}, h("thead", {}, row("th", headings)), h("tbody", {}, rows.map((cells) => row("td", cells)))));
}

function stormsPage(system) {
  const { latest } = system;
  const unknown = latest.reasons.some((reason) => reason.startsWith("storm "));
  const card = (storm) => h("a", { class: "card", href: stormLink(system, latest, storm) },
    h("h2", {}, stormName(storm)),
    h("div", { class: "soft" }, `${degrees(storm.lat, "NS")} ${degrees(storm.lon, "EW")}`,
      latest.members.done > 0 && `, found in ${storm.members_tracked} of ${latest.members.done} members, landfall ${percent(storm.landfall_probability)}`),
    h("img", { src: `${folderOf(latest, storm)}/${latest.members.done ? "strike" : "tracks"}.png`, alt: `Forecast map of ${stormName(storm)}` }));
  return [
    h("h1", {}, latest.storms.length ? "Active storms" : unknown ? "Which storms are active is unknown" : "No active storms"),
    h("p", {}, `Cycle ${when(latest.cycle)}. `, latest.notes.join(" ")),
    h("div", { class: "cards" }, latest.storms.map(card)),
  ];
}

function controls(view, map) {
  const leads = view.summary.map((row) => row.lead_h);
  const slider = h("input", { type: "range", id: "lead", min: 0, max: leads.length - 1, value: leads.length - 1 });
  const radius = h("select", { id: "radius" }, [120, 60, 30].map((size) => h("option", { value: size }, `${size} km`)));
  const boxes = Object.keys(LAYERS).map((name) => h("input", { type: "checkbox", name, ...(HIDDEN_AT_FIRST.includes(name) ? {} : { checked: "" }) }));
  const [readout, period] = [h("output", { for: "lead" }), h("span", {})];
  const zoom = (text, factor) => Object.assign(h("button", { type: "button" }, text), { onclick: () => map.zoom(factor) });
  const update = () => {
    const row = view.summary[slider.value];
    map.draw(row.lead_h, Number(radius.value), new Set(boxes.filter((box) => box.checked).map((box) => box.name)));
    readout.replaceChildren(h("strong", {}, `+${row.lead_h} h`), ` ${when(row.valid)}`, h("br", {}),
      view.members ? `${row.surviving} of ${view.members} members; landfall by then ${percent(row.landfall_probability)}` : "Control only");
    period.textContent = view.members ? ` by +${map.strikeMap(row.lead_h, 120).window} h, in %:` : " needs members";
  };
  const panel = h("div", { class: "panel" },
    h("label", {}, "Lead", slider), readout,
    boxes.map((box) => h("label", {}, box, ` ${LAYERS[box.name]}`)),
    h("label", {}, "Strike within ", radius, period),
    h("div", { class: "key" }, [...STRIKE_COLOURS].map(([level, colour]) => h("span", { style: `border-color:${colour}` }, `${100 * level}`))),
    "Members by day:", h("div", { class: "key" }, DAY_COLOURS.map((colour, day) => h("span", { style: `border-color:${colour}` }, `${day + 1}`))),
    zoom("Zoom in", 1.6), " ", zoom("Zoom out", 1 / 1.6));
  panel.addEventListener("input", update);
  update();
  return panel;
}

async function stormPage(system, time, name) {
  const cycle = system.cycles.find((each) => each.cycle === time);
  const storm = cycle?.storms.find((each) => each.folder === name);
  if (!storm) return [h("h1", {}, "This forecast is not in the store")];
  const runs = system.cycles.flatMap((each) => each.storms.filter((s) => s.key === storm.key).map((s) => [each, s]));
  const [before, later] = [runs.findLast(([each]) => each.cycle < time), runs.filter(([each]) => each.cycle > time)];
  const folder = folderOf(cycle, storm);
  const [view, earlier] = await Promise.all([load(`${folder}/view.js`), before && load(`${folderOf(...before)}/view.js`).catch(() => null)]);
  const previous = (earlier?.summary ?? []).filter((row) => row.lat !== null).map((row) => [row.lon, row.lat]);
  const map = new StormMap(view, { previous, later: later.map(([, s]) => [s.lon, s.lat]) });
  return [
    h("h1", {}, view.title),
    h("p", { class: "links" }, h("span", {}, `Cycle ${when(time)}, ${cycle.status}.`),
      before && link(stormLink(system, ...before), "Previous run"),
      later.length > 0 && link(stormLink(system, ...later.at(-1)), "There is a newer run")),
    !Object.keys(view.tracks).length && h("p", { class: "banner" }, "The storm was found in no member: there is no forecast."),
    h("div", { class: "storm" }, h("div", {}, map.node), controls(view, map)),
    h("p", { class: "soft" }, view.caption, view.members > 200 && " The map draws the first 200 members; all numbers count every member."),
    view.places.length > 0 && h("h2", {}, "Places"),
    view.places.length > 0 && table(["Place", "Within 120 km", "60 km", "30 km", "Closest (median)", "10 to 90 %", "At"],
      view.places.map((p) => [p.name, percent(p.probability_120km), percent(p.probability_60km), percent(p.probability_30km),
        km(p.closest_km), `${Math.round(p.closest_km_p10)} to ${km(p.closest_km_p90)}`, when(p.closest_time)])),
    h("h2", {}, "Ensemble mean"),
    table(["Lead", "Valid", "Position", "67 % circle", "90 % circle", "Members", "Landfall by then"],
      view.summary.filter((row) => row.lead_h % 12 === 0).map((row) => [`${row.lead_h} h`, when(row.valid),
        row.lat === null ? "too few members" : `${degrees(row.lat, "NS")} ${degrees(row.lon, "EW")}`,
        km(row.circle_67_km), km(row.circle_90_km), row.surviving, percent(row.landfall_probability)])),
    h("h2", {}, "Downloads"),
    h("p", { class: "links" }, view.files.map((file) => h("a", { href: `${folder}/${file}`, download: file }, file)), link(cycle.manifest, "manifest.json")),
  ];
}

function archivePage(system) {
  return [h("h1", {}, "Archive"), table(["Cycle", "Status", "Storms", "Files"], system.cycles.toReversed().map((cycle) => [
    when(cycle.cycle), cycle.status,
    h("span", { class: "links" }, cycle.storms.map((storm) => link(stormLink(system, cycle, storm), stormName(storm)))),
    link(cycle.manifest, `revision ${cycle.revision}`)]))];
}

function verificationPage(system) {
  const cards = Object.entries(system.scorecards);
  return [h("h1", {}, "Verification"), cards.length ? table(["Scorecard", "Cases by truth", "Updated", "Tables"], cards.map(([name, card]) => {
    const folder = `${system.name}/verification/${name}`;
    return [link(`${folder}/report.html`, card.title),
      Object.entries(card.truth).map(([truth, count]) => `${count} ${truth}`).join(", ") || "none yet", when(card.updated),
      h("span", { class: "links" }, card.files.filter((file) => file.endsWith(".csv")).map((file) => link(`${folder}/${file}`, file)))];
  })) : h("p", {}, "Nothing has been verified yet.")];
}

function healthPage({ latest }) {
  const { status } = catalogue;
  const leftOut = Object.entries(latest.library.left_out);
  return [
    h("h1", {}, "Health"),
    table(["Check", "State"], [
      ["Newest cycle", `${when(latest.cycle)}, ${hoursSince(latest.cycle)} h old`],
      ["Published", when(latest.published)],
      ["Status", [latest.status, ...latest.reasons].join("; ")],
      ["Next cycle due by", when(latest.overdue_after)],
      ["Members", `${latest.members.done} of ${latest.members.asked + latest.members.to_come}`],
      ["Library", `${latest.library_entries} of ${latest.library.capacity} entries`],
      ["Model", `${latest.provenance.model} on ${latest.provenance.device}, from ${latest.provenance.source}`],
      ...(status ? [["Last run", `cycle ${when(status.cycle)}: ${status.state} at ${when(status.updated)}. ${status.message}`]] : []),
    ]),
    leftOut.length > 0 && h("h2", {}, "Missing from the library"),
    leftOut.length > 0 && table(["Valid", "Why"], leftOut.map(([time, why]) => [when(time), why])),
  ];
}

const PAGES = { storms: stormsPage, archive: archivePage, verification: verificationPage, health: healthPage };

function place() {
  const [name, page, ...rest] = location.hash.slice(1).split("/").map(decodeURIComponent);
  const named = (wanted) => catalogue.systems.find((system) => system.name === wanted);
  return [named(name) ?? named(catalogue.status?.manifest?.split("/")[0]) ?? catalogue.systems[0], page || "storms", rest];
}

function showBanners() {
  const latest = place()[0]?.latest;
  const due = latest?.overdue_after ?? catalogue.status?.overdue_after;
  document.getElementById("banners").replaceChildren(...[
    Date.now() > Date.parse(due) && h("div", { class: "banner alarm", id: "overdue" },
      `The next cycle is overdue: it was due by ${when(due)}. What you see may be out of date.`),
    latest?.simulated && h("div", { class: "banner" }, "SIMULATED: neither the weather nor the storms are real."),
    latest?.status === "degraded" && h("div", { class: "banner" }, `The newest cycle is degraded: ${latest.reasons.join("; ")}`),
  ].filter(Boolean));
}

async function render() {
  const [system, page, rest] = place();
  const [main, hash] = [document.querySelector("main"), location.hash];
  showBanners();
  if (!system) return main.replaceChildren(h("h1", {}, "Nothing is published yet"), catalogue.status?.message ?? "");
  const chooser = h("select", { "aria-label": "System" }, catalogue.systems.map(({ name }) => h("option", name === system.name ? { selected: "" } : {}, name)));
  chooser.onchange = () => { location.hash = route(chooser.value, "storms"); };
  document.querySelector("nav").replaceChildren(...Object.keys(PAGES).map((name) =>
    h("a", { href: route(system.name, name), ...(name === page ? { "aria-current": "page" } : {}) }, name[0].toUpperCase() + name.slice(1))), chooser);
  document.querySelector("footer").replaceChildren([system.latest.notice, ...system.latest.provenance.licences, "Coastlines by Natural Earth."].join(" "));
  const make = page === "storm" ? stormPage : Object.hasOwn(PAGES, page) ? PAGES[page] : stormsPage;
  const content = await Promise.resolve(make(system, ...rest)).catch((error) => [h("p", { class: "banner alarm" }, error.message)]);
  if (hash === location.hash) main.replaceChildren(...content.filter(Boolean));
}

// A page left open picks up new cycles, and notices by its own clock when they stop coming.
async function refresh() {
  const fresh = await load(`site/catalogue.js?${Date.now()}`).catch(() => catalogue);
  const changed = JSON.stringify(fresh?.systems) !== JSON.stringify(catalogue?.systems);
  catalogue = fresh;
  if (changed) await render();
  else showBanners();
}

addEventListener("hashchange", () => { scrollTo(0, 0); render(); });
setInterval(refresh, 60_000);
refresh();
