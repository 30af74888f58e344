// The episodes, as data.py packed them.

async function inflated(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

const data = JSON.parse(new TextDecoder().decode(await inflated(byId("data").textContent)));

const episodes = data.episodes.map((packed) => {
  const episode = Object.fromEntries(data.columns.map((name, i) => [name, packed[i]]));
  const [suite, task, targets, first, second, oldGoal, newGoal, sends] = data.shared[episode.about];
  const [outcome, group] = data.shared[episode.outcome];
  return Object.assign(episode, {
    suite, task, targets, first, second, oldGoal, newGoal, sends, outcome, group,
    arm: data.arms[episode.arm],
    run: data.runs[episode.run],
    tags: data.shared[episode.tags],
    turns: episode.turns.map(([place, step, result]) =>
      ({ sentence: data.shared[place], step, result })),
  });
});

// Jobs of a sweep may share an episode's id, so an address names the run as well.
const keyOf = (episode) => `${episode.run.id}/${episode.id}`;

function field(name) {
  const index = data.fields.indexOf(name);
  return (episode) => episode.values?.[index] ?? null;
}

const namedValues = ([names, ...values]) => data.shared[names].map((name, i) => [name, values[i]]);
// What to say of a turn's sentence that has no step. A row with no result can't say "never".
const unsent = ({ sends, verdict }) =>
  (sends === "new" && ["error", "missing"].includes(verdict) ? "planned" : "never sent");
const sentencesOf = (episode) => [episode.first, ...episode.turns.map((turn) => turn.sentence)];
