// An opened episode: what happened, the player, its clips, and then its record.

function shown(value) {
  if (value === null || value === "") return "-";
  if (typeof value === "boolean") return value ? "yes" : "no";
  return Array.isArray(value) ? value.join("\n") || "-" : String(value);
}

const facts = (pairs) => element("dl", {}, pairs
  .filter(([, value]) => value !== null && value !== "")
  .flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value instanceof Node ? value : shown(value))]));

function measured(episode) {
  return data.measures.map(({ name, label, isLength }) => {
    const value = field(name)(episode);
    if (value === null) return [label, null];
    if (name === "stage_reached") return [term(label), term(value)];
    if (name === "other_object") return [term(label), value.replace(/_1$/, "").replaceAll("_", " ")];
    return [term(label), isLength ? `${(100 * value).toFixed(1)} cm` : value];
  });
}

function turnFacts(episode) {
  const { turns, sends } = episode;
  return turns.map(({ sentence, step, result }, i) => {
    const name = turns.length > 1 ? `New instruction ${i + 1}` : "New instruction";
    const when = step === null || sends !== "new" ? unsent(episode) : `step ${step}`;
    return [term("switch", `${name} (${when})`), element("span", {}, sentence, result && ["\n(", term(result), ")"])];
  });
}

function copyButton(label, text) {
  const button = element("button", {
    click: async () => {
      // A page that is served over plain HTTP has no clipboard.
      try { await navigator.clipboard.writeText(text()); } catch { return prompt("Copy this:", text()); }
      button.textContent = "Copied";
    },
    blur: () => { button.textContent = label; },
  }, label);
  return button;
}

function clipsOf(episode) {
  const videos = episode.clips.map((index) => {
    const { src } = byId(`clip-${index}`).querySelector("video");
    return element("video", { controls: "", preload: "metadata", src });
  });
  if (!episode.trace) return videos;
  const command = episode.run.command + episode.id;
  return [...videos, element("div", { class: "command" },
    element("p", { class: "note" },
      "To render it through the simulator's camera, run this in the folder where the page was written:"),
    element("code", {}, command), copyButton("Copy the command", () => command))];
}

// The same scene and goal under the other conditions, as the other half of a pair.
function twinsOf(episode) {
  const twins = episodes.filter((other) => other.cell === episode.cell && other !== episode
    && other.arm !== episode.arm && other.arm.step === episode.arm.step);
  const links = twins.map((other) => element("li", {},
    element("a", { href: addressOf("episodes", { ...chosen(), open: keyOf(other), at: "" }) }, other.arm.label),
    " (", term(deedOf(other), other.outcome), ")"));
  return links.length ? [element("h4", {}, "The same scene in other conditions"), element("ul", {}, links)] : [];
}

function recordOf(episode) {
  const own = [["episode_id", episode.id], ["run_id", episode.run.id], ["task", episode.task],
    ["trial", episode.trial], ["seed", episode.seed], ["repeat", episode.repeat],
    ["old_goal", episode.oldGoal], ["new_goal", episode.newGoal], ["verdict", episode.verdict]];
  const scores = data.fields.map((name) => [name, field(name)(episode)]);
  const audit = namedValues(episode.found).map(([name, value]) => [`audit.${name}`, value]);
  return element("details", { class: "record" },
    element("summary", {}, "The record, by its fields' own names"),
    facts([...own, ...scores, ...namedValues(episode.reported), ...audit]));
}

async function openedEpisode(episode) {
  const step = Number.parseInt(chosen().at, 10);
  const settled = (at) => remember({ open: keyOf(episode), at: String(at) }, { replace: true });
  const player = episode.trace
    ? playerOf(episode, await traceOf(episode), Number.isNaN(step) ? null : step, settled)
    : element("p", { class: "note" }, `It can't be played: ${episode.why}`);
  const link = () => location.href.split("#")[0]
    + addressOf("episodes", { ...chosen(), open: keyOf(episode) });
  const about = [
    [term("Condition"), episode.arm.label],
    [term("Scene"), `${episode.suite}, initial state ${episode.trial}, seed ${episode.seed}`],
    [episode.arm.flags.includes("imported") ? "Task" : "First instruction", episode.first],
    ...turnFacts(episode), ...episode.tags,
    ...measured(episode), [term("audit", "Audit by replay"), episode.audit],
  ];
  return element("div", { class: "opened" },
    element("p", { class: "story" }, episode.story),
    player,
    element("div", { class: "about" }, facts(about), twinsOf(episode), recordOf(episode),
      copyButton("Copy a link to it", link)),
    element("div", { class: "filmed" }, clipsOf(episode)));
}
