// Saving plots and the listed episodes. A table's link holds its own CSV.

const PNG_WIDTH = 1950; // 300 dots an inch at the width of a paper's line.

function save(name, blob) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// As formats.to_csv: text that a spreadsheet would run as a formula gets a leading apostrophe.
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${(/^\s*[=+\-@]/.test(value) ? `'${value}` : value).replaceAll('"', '""')}"`;
}

// By the names of episodes.jsonl, where it has them.
const RECORD_COLUMNS = {
  episode_id: (e) => e.id, run_id: (e) => e.run.id, policy: (e) => e.arm.policy,
  condition: (e) => e.arm.label, flags: (e) => e.arm.flags.join(", "),
  suite: (e) => e.suite, task: (e) => e.task, trial: (e) => e.trial, seed: (e) => e.seed,
  repeat: (e) => e.repeat, instruction_A: (e) => e.first, instruction_B: (e) => e.second,
  outcome: (e) => e.outcome, verdict: (e) => e.verdict,
  rated: (e) => e.group !== "left-out", audit: (e) => e.audit,
  ...Object.fromEntries(data.fields.map((name) => [name, field(name)])),
};
const SHOWN_COLUMNS = Object.fromEntries(COLUMNS.map(({ label, text, value }) => [label, text ?? value]));

function listedAsCsv(columns) {
  const rows = listed().map((episode) => Object.values(columns).map((value) => value(episode)));
  // Without the byte order mark, Excel garbles all that isn't ASCII.
  return `\ufeff${[Object.keys(columns), ...rows].map((row) => `${row.map(csvCell)}\r\n`).join("")}`;
}

for (const [name, columns] of [["episodes", SHOWN_COLUMNS], ["records", RECORD_COLUMNS]]) {
  byId(`save-${name}`).addEventListener("click", () =>
    save(`${name}.csv`, new Blob([listedAsCsv(columns)], { type: "text/csv" })));
}

for (const button of document.querySelectorAll("button[data-png]")) {
  button.addEventListener("click", async () => {
    const image = element("img", { src: button.closest("figure").querySelector("a[download$=svg]").href });
    await image.decode();
    const height = Math.round((PNG_WIDTH * image.naturalHeight) / image.naturalWidth);
    const canvas = element("canvas", { width: PNG_WIDTH, height });
    canvas.getContext("2d").drawImage(image, 0, 0, PNG_WIDTH, height);
    canvas.toBlob((blob) => save(button.dataset.png, blob));
  });
}
