// Which episodes the list shows, and the controls that choose them.

const stageOf = field("stage_reached");
const GROUPS = { failed: "any failure", "left-out": "left out, for any reason" };

// `has` gives an episode's [value in the address, label] pairs, and `any` names the empty choice.
const FILTERS = {
  policy: { any: "Every policy", has: (e) => [[e.arm.policy]] },
  outcome: { any: "Every outcome", has: outcomesOf },
  condition: { any: "Every condition", has: (e) => [[e.arm.condition]] },
  step: {
    any: "Every switch step",
    has: ({ arm: { step } }) => (step === null ? [] : [[String(step), `at step ${step}`]]),
  },
  task: { any: "Every first task", has: (e) => [[e.task, e.task.replaceAll("_", " ")]] },
  goal: { any: "Every new goal", has: (e) => (e.newGoal ? [[e.newGoal, e.turns.at(-1).sentence]] : []) },
  stage: { any: "Every stage", has: (e) => (stageOf(e) ? [[stageOf(e), `got as far as: ${stageOf(e)}`]] : []) },
  audit: { any: "Audited or not", has: (e) => [[e.audit, `audit: ${e.audit}`]] },
  clip: { any: "With a clip or not", has: (e) => (e.clips.length ? [["yes", "with a clip"]] : []) },
};

function outcomesOf({ outcome, group }) {
  return group in GROUPS ? [[group, GROUPS[group]], [outcome]] : [[outcome]];
}

const errorOf = field("error");
const searchText = (e) => (e.searched ??= [
  e.id, e.arm.label, e.verdict, e.outcome, e.task, ...e.targets.flat(), ...sentencesOf(e), ...e.tags.flat(),
  errorOf(e),
].join(" ").toLowerCase());

function matching(choices) {
  const words = (choices.search ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const active = Object.entries(FILTERS).filter(([name]) => choices[name]);
  return episodes.filter((episode) =>
    active.every(([name, { has }]) => has(episode).some(([value]) => value === choices[name]))
    && words.every((word) => searchText(episode).includes(word)));
}

function selectFor([name, { any, has }]) {
  const options = new Map();
  for (const episode of episodes) {
    for (const [value, label = value] of has(episode)) {
      if (!options.has(value)) options.set(value, { label, count: 0 });
      options.get(value).count += 1;
    }
  }
  const select = element("select", {
    id: `filter-${name}`, "aria-label": name,
    change: () => choose({ [name]: select.value, page: "", open: "", at: "" }),
  }, new Option(any, ""), [...options].map(([value, { label }]) => new Option(label, value)));
  return { name, select, tells: [...options.values()].some(({ count }) => count < episodes.length) };
}

const selects = Object.entries(FILTERS).map(selectFor);
byId("filters").append(...selects.map(({ select }) => select));

function showFilters(choices) {
  for (const { name, select, tells } of selects) {
    const value = choices[name] ?? "";
    // A link to an earlier page may name what this one lacks. The control must still say so.
    if (![...select.options].some((option) => option.value === value)) select.add(new Option(value, value));
    select.value = value;
    select.hidden = !tells && !value;
    select.classList.toggle("active", Boolean(value));
  }
  if (byId("search").value !== (choices.search ?? "")) byId("search").value = choices.search ?? "";
  byId("clear").hidden = !["search", ...Object.keys(FILTERS)].some((name) => choices[name]);
}

byId("search").addEventListener("input", ({ target }) =>
  choose({ search: target.value, page: "", open: "", at: "" }, { replace: Boolean(chosen().search) }));
byId("clear").addEventListener("click", () => {
  choose(Object.fromEntries(Object.keys(chosen()).map((name) => [name, ""])));
  byId("search").focus();
});
