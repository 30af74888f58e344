// The list of episodes: one page of those that match, in the chosen order.

const PAGE_SIZE = 20;

const outcomeCell = (episode, isOpen) => [
  element("button", { "aria-expanded": isOpen, "data-group": episode.group }, episode.outcome),
  help(deedOf(episode)),
  episode.clips.length ? element("a", { class: "flag", href: `#clip-${episode.clips[0]}` }, "clip") : null,
  episode.audit === "disagrees" ? badge("audit disagrees") : null,
];
const conditionCell = ({ arm }) => [
  element("i", { class: "swatch", style: `background:${arm.colour}` }), arm.label,
  ...arm.flags.flatMap((flag) => [" ", badge(flag)]),
];
const toldLines = (episode) => [
  [episode.first, ""],
  ...episode.turns.map(({ sentence, step }) => (episode.sends === "new" && step !== null
    ? [`\u2192 ${sentence}`, ""] : [`${unsent(episode)}: ${sentence}`, "unsent"])),
];
const toldCell = (episode) => toldLines(episode).map(([line, kind]) => element("span", { class: kind }, line));
const toldText = (episode) => toldLines(episode).map(([line]) => line).join("\n");
function number(name, label, value, format = (each) => each) {
  const text = (episode) => (value(episode) === null ? "" : format(value(episode)));
  return { name, label, value, text, isNumber: true, cell: (episode) => [String(text(episode))] };
}
// `value` orders a column. Its `text`, or else that value, is what is saved.
const COLUMNS = [
  { name: "outcome", label: "Outcome", value: (e) => e.outcome, cell: outcomeCell },
  { name: "condition", label: "Condition", value: (e) => e.arm.label, cell: conditionCell,
    text: ({ arm }) => (arm.flags.length ? `${arm.label} [${arm.flags.join(", ")}]` : arm.label) },
  { name: "told", label: "Instructions", value: toldText, cell: toldCell },
  number("trial", "Initial state", (episode) => episode.trial),
  number("switch", "Switch step", field("swap_step")),
  number("nearest", "Nearest to the new object", field("min_dB_post"), (m) => `${(100 * m).toFixed(1)} cm`),
  number("steps", "Steps", field("n_steps")),
].filter((column) => episodes.some((episode) => column.value(episode) !== null));

// `sort` is a column's name, with "-" before it for the reverse.
function ordered(found, sort = "") {
  const column = COLUMNS.find(({ name }) => name === sort.replace(/^-/, ""));
  if (!column) return found;
  const direction = sort.startsWith("-") ? -1 : 1;
  const keyed = found.map((episode) => [column.value(episode), episode]);
  // Whichever the direction, episodes with no value come last.
  keyed.sort(([a], [b]) => (a === null) - (b === null) || direction * ((a > b) - (a < b)));
  return keyed.map(([, episode]) => episode);
}

const listed = () => ordered(matching(chosen()), chosen().sort);
const cellClass = ({ name, isNumber }) => `${name} ${isNumber ? "number" : "text"}`;

function episodeRow(episode, isOpen, picture) {
  const cells = COLUMNS.map((column) => element("td",
    { class: cellClass(column), "data-label": column.label }, column.cell(episode, isOpen)));
  const click = ({ target }) => target.closest("a")
    ?? choose({ open: isOpen ? "" : keyOf(episode), page: pageText(view.page), at: "" });
  return element("tr", { class: "episode", "data-key": keyOf(episode), click },
    element("td", { class: "path" }, picture), cells);
}

async function rowsOf(episode, isOpen) {
  const row = episodeRow(episode, isOpen, episode.trace && thumbnail(episode, await traceOf(episode)));
  if (!isOpen) return [row];
  const cell = element("td", { colspan: COLUMNS.length + 1 }, await openedEpisode(episode));
  return [row, element("tr", { class: "detail" }, cell)];
}

const view = { page: 0, pages: 1, drawings: 0 };
const pageText = (page) => (page ? String(page + 1) : "");

async function showEpisodes() {
  const [choices, found] = [chosen(), listed()];
  const named = choices.open && episodes.find((each) => keyOf(each) === choices.open);
  const open = named || (found.length === 1 && found[0]);
  const opened = found.indexOf(open);
  const asked = opened < 0 ? (Number.parseInt(choices.page, 10) || 1) - 1 : Math.floor(opened / PAGE_SIZE);
  view.pages = Math.max(Math.ceil(found.length / PAGE_SIZE), 1);
  view.page = Math.min(Math.max(asked, 0), view.pages - 1);
  const start = view.page * PAGE_SIZE;
  const visible = found.slice(start, start + PAGE_SIZE);
  // A link to the same scene keeps the filters, which its episode may not match.
  const stray = open && opened < 0 ? [open] : [];
  showFilters(choices);
  showOrder(choices.sort);

  const drawing = ++view.drawings;
  byId("list").setAttribute("aria-busy", true);
  const rows = await Promise.all([...stray, ...visible].map((episode) => rowsOf(episode, episode === open)));
  if (drawing !== view.drawings) return; // A later choice has overtaken this one.
  replaceRows(rows.flat());
  const range = view.pages > 1 ? `${start + 1} to ${start + visible.length} of ` : "";
  byId("showing").textContent = (found.length ? `${range}${counted(found.length, "episode")}.` : "No episode matches.")
    + (choices.open && !named ? " The episode that the link names is not in this report." : "")
    + (stray.length ? " The open episode above them doesn't match the filters." : "");
  // Not `disabled`, which would drop the focus on the last page.
  byId("previous").setAttribute("aria-disabled", view.page === 0);
  byId("next").setAttribute("aria-disabled", view.page === view.pages - 1);
  byId("page-number").textContent = `page ${view.page + 1} of ${view.pages}`;
  byId("paging").hidden = view.pages === 1;
  byId("list").setAttribute("aria-busy", false);
}

// The row that had the focus keeps it, and stays where it was on the screen.
function replaceRows(rows) {
  const focused = document.activeElement.closest(".episode");
  const top = focused?.getBoundingClientRect().top;
  byId("list").tBodies[0].replaceChildren(...rows);
  const again = focused && (rows.find((row) => row.dataset.key === focused.dataset.key) ?? rows[0]);
  if (!again) return;
  again.querySelector("button").focus({ preventScroll: true });
  scrollBy(0, again.getBoundingClientRect().top - top);
}

function showOrder(sort) {
  for (const cell of byId("list").querySelectorAll("th[data-name]")) {
    const { name } = cell.dataset;
    cell.setAttribute("aria-sort", { [name]: "ascending", [`-${name}`]: "descending" }[sort] ?? "none");
  }
}

function headingOf(column) {
  const { name, label } = column;
  const click = () => choose({ sort: chosen().sort === name ? `-${name}` : name, page: "", open: "", at: "" });
  return element("th", { scope: "col", class: cellClass(column), "data-name": name, "data-label": label },
    element("button", { click }, label), help(label));
}

byId("list").tHead.rows[0].append(
  element("th", { scope: "col", class: "path text" }, term("Path")), ...COLUMNS.map(headingOf));
// A click anywhere in a row counts as one on its button, which Safari doesn't focus by itself.
byId("list").addEventListener("click", ({ target }) =>
  target.closest("a") ?? target.closest(".episode")?.querySelector("button").focus({ preventScroll: true }), true);
for (const [id, move] of [["previous", -1], ["next", 1]]) {
  byId(id).addEventListener("click", async () => {
    const page = view.page + move;
    if (page < 0 || page >= view.pages) return;
    await choose({ page: pageText(page), open: "", at: "" });
    byId("showing").scrollIntoView();
  });
}
