// Plays a trace, with a scrubber on which the switches are marked.

const STEPS_A_SECOND = 20; // LIBERO's control rate.
const SPEEDS = [0.5, 1, 2, 4];

function instructionAt(episode, step) {
  const fired = firedTurns(episode).filter((turn) => turn.step <= step);
  if (!fired.length) return [episode.turns.length ? "First instruction" : "Instruction", episode.first, 0];
  const { step: since, sentence } = fired.at(-1);
  if (episode.sends === "nothing") return ["First instruction, never changed", episode.first, 0];
  if (episode.sends === "same") return [`First instruction, sent again at step ${since}`, episode.first, 0];
  return [`New instruction, from step ${since}`, sentence, fired.length];
}

function handAt(trace, step) {
  const { frame, read } = moment(trace, step);
  const held = trace.bodies[trace.held[frame] - 1];
  const lowest = Math.min(...trace.height);
  const fingers = held ? `grasping ${held.label}` : `${(read(trace.opening) / 10).toFixed(1)} cm apart`;
  return `Fingers ${fingers}. Hand ${((read(trace.height) - lowest) / 10).toFixed(0)} cm above its lowest.`;
}

function momentsOf(episode) {
  const turn = { new: "New instruction", same: "Same words again", nothing: "Nothing sent" }[episode.sends];
  const moments = firedTurns(episode).map(({ step }) => ({ step, label: turn, kind: "turn" }));
  const goals = [["t_old_goal", episode.turns.length ? "First goal reached" : "Goal reached"],
    ["t_new_goal", "New goal reached"]];
  for (const [name, label] of goals) {
    // The goal holds in the state after that action.
    if (field(name)(episode) !== null) moments.push({ step: field(name)(episode) + 1, label, kind: "goal" });
  }
  return moments.sort((a, b) => a.step - b.step);
}

// `start` is the step to show first. `settled` is told of each step at which the reader stops.
function playerOf(episode, trace, start, settled) {
  const last = trace.steps.at(-1);
  const scene = sceneOf(episode, trace);
  const charts = chartsOf(episode, last);
  const [heading, sentence] = [element("small"), element("b")];
  const banner = element("p", {}, heading, sentence);
  const [counter, status] = [element("span", { class: "counter" }), element("p", { class: "note" })];
  const button = element("button", { class: "play", click: () => (playing ? stop() : play()) }, "Play");
  const speed = element("select", { "aria-label": "Speed" },
    SPEEDS.map((each) => new Option(`${each}\u00d7`, each, each === 1, each === 1)));
  const scrubber = element("input", {
    type: "range", min: 0, max: last, "aria-label": "Step",
    input: () => { pause(); show(scrubber.valueAsNumber); },
    change: stop,
    // A browser would bring only the scrubber into view, and leave the instruction above the screen.
    focus: () => scrubber.matches(":focus-visible") && display.scrollIntoView({ block: "nearest" }),
    keydown: (event) => { if (event.key === " ") { event.preventDefault(); button.click(); } },
  });
  let [now, playing] = [0, null];

  function show(step) {
    now = Math.min(Math.max(step, 0), last);
    const whole = Math.floor(now);
    const [title, words, number] = instructionAt(episode, whole);
    [heading.textContent, sentence.textContent] = [title, words];
    banner.className = `banner ${turnClass(number)}`;
    scrubber.value = whole;
    counter.textContent = `step ${whole} of ${last}`;
    status.textContent = handAt(trace, whole);
    scene.show(now);
    charts.show(whole);
  }

  function play() {
    if (now >= last) show(0);
    let before = null;
    playing = requestAnimationFrame(function advance(time) {
      if (!button.isConnected) return;
      show(now + ((time - (before ?? time)) / 1000) * STEPS_A_SECOND * speed.value);
      before = time;
      if (now < last) playing = requestAnimationFrame(advance);
      else stop();
    });
    button.textContent = "Pause";
  }

  function pause() {
    cancelAnimationFrame(playing);
    playing = null;
    button.textContent = "Play";
  }

  function stop() {
    pause();
    settled(Math.floor(now));
  }

  const along = (step) => `${(100 * Math.min(step, last)) / (last || 1)}%`;
  const moments = momentsOf(episode);
  const track = element("div", { class: "marks", "aria-hidden": true },
    stretchesOf(episode, last).map(({ from, to, kind }) =>
      element("i", { class: kind, style: `left:${along(from)};width:${along(to - from)}` })),
    moments.map(({ step, kind }) => element("b", { class: kind, style: `left:${along(step)}` })));
  const jumps = moments.map(({ step, label, kind }) =>
    element("button", { class: kind, click: () => { show(step); stop(); } }, `${label}: step ${step}`));
  show(start ?? last);
  const display = element("div", {}, banner, scene.svg,
    element("div", { class: "scrubber" }, track, scrubber),
    element("div", { class: "transport" }, button, speed, counter));
  return element("div", { class: "player" }, display,
    status, element("div", { class: "jumps" }, jumps), charts.nodes);
}
