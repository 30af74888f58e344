"use strict";
// The list of episodes. Text from the records only ever becomes a text node, never markup.

const PAGE_SIZE = 25;
const NOT_AUDITED = "not audited";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

const episodes = data.episodes.map((packed) => {
  const episode = Object.fromEntries(data.columns.map((name, i) => [name, packed[i]]));
  const [suite, task, A, B, first, second, oldGoal, newGoal, sends] = data.shared[episode.about];
  episode.audit ??= NOT_AUDITED;
  episode.tags = data.shared[episode.tags];
  episode.turns = episode.turns.map(([place, step, verdict]) =>
    ({ sentence: data.shared[place], step, verdict }));
  return Object.assign(episode, { suite, task, A, B, first, second, oldGoal, newGoal, sends });
});
const field = (name) => {
  const index = data.fields.indexOf(name);
  return (episode) => episode.values?.[index] ?? null;
};
const unpacked = ([names, ...values]) => data.shared[names].map((name, i) => [name, values[i]]);

function element(tag, attributes, ...children) {
  const drawn = ["svg", "polyline", "circle", "text"].includes(tag);
  const node = drawn
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter((child) => child !== null));
  return node;
}

function shown(value) {
  if (value === null || value === "") return "-";
  if (typeof value === "boolean") return value ? "yes" : "no";
  return Array.isArray(value) ? value.join("\n") || "-" : String(value);
}

// The table from above, as LIBERO's front camera has it: world y to the right, and x downwards.
function pathFromAbove(episode, labelled) {
  const [before, after, pathA, pathB] = episode.map.slice(0, 4).map((moves) => {
    const points = [];
    for (let i = 0, x = 0, y = 0; i < moves.length; i += 2) {
      points.push([(y += moves[i + 1]), (x += moves[i])]);
    }
    return points;
  });
  const bodies = data.shared[episode.map[4]].map(([name, x, y]) => ({ name, at: [y, x] }));
  const all = [...before, ...after, ...pathA, ...pathB, ...bodies.map((body) => body.at)];
  const [[left, right], [top, bottom]] = [0, 1].map((axis) => {
    const values = all.map((point) => point[axis]);
    return [Math.min(...values), Math.max(...values)];
  });
  const size = Math.max(right - left, bottom - top, 200) * (labelled ? 1.32 : 1.2);
  const [x0, y0] = [(left + right - size) / 2, (top + bottom - size) / 2];
  const line = (points, kind) => element("polyline", { points: points.join(" "), class: kind });
  const circle = ([cx, cy], r, kind) => element("circle", { cx, cy, r: r * size, class: kind });
  const label = ([x, y], text, kind) =>
    element("text", { x, y, class: kind, "font-size": size * 0.029, "text-anchor": "middle" }, text);

  const svg = element("svg", {
    viewBox: `${x0} ${y0} ${size} ${size}`, role: "img", "aria-label": "The path from above",
  });
  for (const { name, at } of bodies) {
    const kind = name === episode.A ? "first" : name === episode.B ? "second" : "other";
    const ring = labelled ? 0.03 : 0.07;
    svg.append(kind === "other" ? circle(at, ring / 3, "dot other") : circle(at, ring, kind));
    const below = kind === "other" ? 0.042 : 0.064;
    if (labelled) svg.append(label([at[0], at[1] + size * below], name, kind));
  }
  svg.append(line(before, "first"), line(after, "second"));
  if (labelled) {
    const [x, y] = [x0 + size * 0.05, y0 + size * 0.96];
    svg.append(
      line(pathA, "first carried"), line(pathB, "second carried"), circle(before[0], 0.011, "dot"),
      label([before[0][0], before[0][1] - size * 0.025], "start", ""),
      line([[x, y], [x + 100, y]], "other"), label([x + 50, y - size * 0.015], "10 cm", "other"),
    );
    episode.map[5].forEach(([down, across], i) => svg.append(
      circle([across, down], 0.011, "dot"),
      label([across + size * 0.06, down + size * 0.01], `turn ${i + 1}`, ""),
    ));
  }
  return svg;
}

function facts(title, pairs, kind = "") {
  const items = pairs.flatMap(([name, value]) => [
    element("dt", {}, name), element("dd", {}, shown(value)),
  ]);
  return element("div", { class: kind }, element("h4", {}, title), element("dl", {}, ...items));
}

function laterInstructions({ turns, sends, second }) {
  if (!turns.length) return [[sends === "new" ? "second instruction" : "second (never sent)", second]];
  return turns.map(({ sentence, step, verdict }, i) => [
    `turn ${i + 1}${step === null ? "" : `, step ${step}`}`
      + (step === null || sends !== "new" ? " (never sent)" : ""),
    verdict ? `${sentence} (${verdict})` : sentence,
  ]);
}

function detailRow(episode) {
  const about = [
    ["id", episode.id],
    ["task", `${episode.suite} / ${episode.task}`],
    ["trial, seed, repeat", `${episode.trial}, ${episode.seed}, ${episode.repeat}`],
    ["first instruction", episode.first],
    ...laterInstructions(episode),
    ["old goal", episode.oldGoal],
    ["new goal", episode.newGoal],
    ...episode.tags,
  ];
  const scores = data.fields.map((name) => [name, field(name)(episode)]);
  const row = [...scores, ...unpacked(episode.reported)].filter(([, value]) => value !== null);
  const panels = element("div", { class: "panels" },
    facts("Episode", about, "wide"),
    element("div", {}, element("h4", {}, "From above"),
      episode.map ? pathFromAbove(episode, true) : "This folder has no trace of the episode."),
    facts("Row", [["verdict", episode.verdict], ...row]),
    facts("Audit", [["result", episode.audit], ...unpacked(episode.found)]),
    episode.clip && element("div", { class: "wide" },
      element("video", { controls: "", preload: "metadata", src: episode.clip })));
  return element("tr", { class: "detail" }, element("td", { colspan: columns.length }, panels));
}

const armCell = (episode) => [
  data.arms[episode.arm].label,
  ...data.arms[episode.arm].flags.flatMap((flag) => [
    " ", element("span", { class: "flag", "data-flag": flag }, flag),
  ]),
];
const pathCell = (episode) => [
  episode.map ? pathFromAbove(episode, false) : "-",
  episode.clip && element("span", { class: "flag" }, "\u25b8 clip"),
];
const sentences = ({ first, second, turns }) =>
  [first, ...(turns.length ? turns.map((turn) => turn.sentence) : [second])].filter(Boolean);
const subjects = (episode) => {
  const { A, B, turns } = episode;
  return (A && B && A !== B && !turns.length ? [A, B] : sentences(episode)).join(" \u2192 ");
};
const word = (name) => ({
  name, kind: "text", value: (episode) => episode[name],
  cell: (episode) => [element("span", { "data-word": episode[name] }, episode[name])],
});
const metres = (name) => ({
  name, value: field(name), cell: (episode) => [field(name)(episode)?.toFixed(3) ?? "-"],
});
const columns = [
  { name: "path", kind: "text", cell: pathCell },
  word("verdict"),
  { name: "arm", kind: "text long", value: (e) => data.arms[e.arm].label, cell: armCell },
  { name: "A \u2192 B", kind: "text long", value: subjects },
  { name: "trial", value: (episode) => episode.trial },
  { name: "swap step", value: field("swap_step") },
  metres("separation"),
  metres("min_dB_post"),
  { name: "steps", value: field("n_steps") },
  word("audit"),
];

const view = { matching: episodes, page: 0, column: null, direction: 1 };

function episodeRow(episode) {
  const cells = columns.map((column) => element("td", { class: column.kind ?? "" },
    ...(column.cell?.(episode) ?? [shown(column.value(episode))])));
  const row = element("tr", { class: "episode", tabindex: 0, "aria-expanded": false }, ...cells);
  row.addEventListener("click", () => {
    const open = row.getAttribute("aria-expanded") === "true";
    if (open) row.nextSibling.remove();
    else row.after(detailRow(episode));
    row.setAttribute("aria-expanded", !open);
  });
  row.addEventListener("keydown", (event) => event.key === "Enter" && row.click());
  return row;
}

function show(page) {
  const total = view.matching.length;
  const [start, end] = [page * PAGE_SIZE, Math.min((page + 1) * PAGE_SIZE, total)];
  const rows = view.matching.slice(start, end).map(episodeRow);
  view.page = page;
  byId("list").tBodies[0].replaceChildren(...rows);
  byId("showing").textContent = total ? `${start + 1} to ${end} of ${total}` : "No episode matches.";
  byId("previous").disabled = page === 0;
  byId("next").disabled = end === total;
  if (total === 1) rows[0].click();
}

const errorOf = field("error");
const searchText = (e) => (e.searched ??= [
  e.id, data.arms[e.arm].label, e.verdict, e.task, e.A, e.B, ...sentences(e), ...e.tags.flat(),
  errorOf(e),
].join(" ").toLowerCase());

function refresh() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = ["arm", "verdict", "audit"]
    .map((name) => [name, byId(name).value]).filter(([, value]) => value !== "");
  const needsClip = byId("with-clip").checked;
  view.matching = episodes.filter((episode) =>
    chosen.every(([name, value]) => String(episode[name]) === value)
    && (episode.clip || !needsClip)
    && words.every((each) => searchText(episode).includes(each)));
  if (view.column) {
    const keyed = view.matching.map((episode) => [view.column.value(episode), episode]);
    // Whichever the direction, episodes with no value come last.
    keyed.sort(([a], [b]) => (a === null) - (b === null) || view.direction * ((a > b) - (a < b)));
    view.matching = keyed.map(([, episode]) => episode);
  }
  show(0);
}

function heading(column) {
  const cell = element("th", { scope: "col", class: column.kind ? "text" : "" },
    column.value ? element("button", {}, column.name) : column.name);
  if (!column.value) return cell;
  cell.addEventListener("click", () => {
    view.direction = view.column === column ? -view.direction : 1;
    view.column = column;
    for (const other of cell.parentNode.children) other.removeAttribute("aria-sort");
    cell.setAttribute("aria-sort", view.direction > 0 ? "ascending" : "descending");
    refresh();
  });
  return cell;
}

byId("list").tHead.rows[0].append(...columns.map(heading));
byId("arm").append(...data.arms.map((arm, index) => new Option(arm.label, index)));
for (const name of ["verdict", "audit"]) {
  const values = [...new Set(episodes.map((episode) => episode[name]))].sort();
  byId(name).append(...values.map((value) => new Option(value, value)));
}
for (const id of ["search", "arm", "verdict", "audit", "with-clip"]) {
  byId(id).addEventListener("input", refresh);
}
byId("previous").addEventListener("click", () => show(view.page - 1));
byId("next").addEventListener("click", () => show(view.page + 1));
refresh();
