// An episode from above: the objects, the hand, and its path in the colour of the instruction.

// The clips' colours: amber for the first instruction, and then cyan and violet in turn.
const turnClass = (number) => (number ? ["third", "second"][number % 2] : "first");
const firedTurns = (episode) => episode.turns.filter((turn) => turn.step !== null);

// The stretches of steps under one instruction. A control has only the first.
function stretchesOf(episode, last) {
  const starts = [0, ...(episode.sends === "new" ? firedTurns(episode) : []).map((t) => t.step)];
  return starts.map((from, i) => ({ from, to: starts[i + 1] ?? last, kind: turnClass(i) }));
}

// A square around all that is drawn. An object that fell off the table doesn't widen it.
function frameAround(trace, margin) {
  const points = [...trace.hand, ...trace.bodies.map((body) => body.path[0])];
  const [[left, right], [top, bottom]] = [0, 1].map((axis) => {
    const values = points.map((point) => point[axis]);
    return [Math.min(...values), Math.max(...values)];
  });
  const size = Math.max(right - left, bottom - top, 200) * margin;
  return { size, left: (left + right - size) / 2, top: (top + bottom - size) / 2 };
}

function roleOf(episode, name) {
  const number = episode.targets.findIndex((names) => names.includes(name));
  return number < 0 ? "other" : turnClass(number);
}

const pathBetween = (trace, from, to) =>
  trace.hand.filter((_, frame) => trace.steps[frame] >= from && trace.steps[frame] <= to);

function canvasOf({ left, top, size }, attributes) {
  return shape("svg", { viewBox: `${left} ${top} ${size} ${size}`, ...attributes });
}

function thumbnail(episode, trace) {
  const frame = frameAround(trace, 1.2);
  const rings = trace.bodies.map(({ name, path: [[cx, cy]] }) => {
    const kind = roleOf(episode, name);
    return shape("circle", { cx, cy, r: frame.size * (kind === "other" ? 0.02 : 0.07), class: kind });
  });
  const every = Math.ceil(trace.steps.length / data.thumbnailPoints);
  const thinned = (path) => path.filter((_, i) => i % every === 0 || i === path.length - 1);
  const lines = stretchesOf(episode, trace.steps.at(-1)).map(({ from, to, kind }) =>
    shape("polyline", { points: thinned(pathBetween(trace, from, to)).join(" "), class: kind }));
  return filled(canvasOf(frame, { "aria-hidden": true }), {}, [rings, lines]);
}

// Gives the drawing, and a function that sets it to a step.
function sceneOf(episode, trace) {
  const frame = frameAround(trace, 1.35);
  const unit = frame.size / 100;
  const type = 3.4 * unit;
  const text = (words, attributes) => shape("text", { "font-size": type, ...attributes }, words);
  const place = (node, point) => node.setAttribute("transform", `translate(${point.join(" ")})`);
  const stretches = stretchesOf(episode, trace.steps.at(-1));

  const bodies = trace.bodies.map(({ name, label, path }) => {
    const kind = roleOf(episode, name);
    const r = unit * (kind === "other" ? 1.1 : 2.8);
    const node = shape("g", { class: `body ${kind}`, "data-body": name }, shape("circle", { r }));
    return { node, kind, r, path, label: labelOf(label, type, kind) };
  });
  const origins = bodies.map(({ kind, r, path: [[cx, cy]] }) =>
    shape("circle", { cx, cy, r, class: `origin ${kind}` }));
  const ahead = shape("polyline", { points: trace.hand.join(" "), class: "ahead" });
  const lines = stretches.map(({ kind }) => shape("polyline", { class: `path ${kind}` }));
  const marks = firedTurns(episode).map(({ step }) => {
    const path = [moment(trace, step).read(trace.hand)];
    const node = shape("g", { class: "turn" },
      shape("path", { d: "M0-1.5 1.5 0 0 1.5-1.5 0z", transform: `scale(${unit})` }));
    place(node, path[0]);
    return { node, box: boxAround(path[0], 1.5 * unit), label: labelOf(`step ${step}`, type, "") };
  });
  const fingers = [-1, 1].map(() =>
    shape("rect", { x: -0.5 * unit, y: -1.8 * unit, width: unit, height: 3.6 * unit }));
  const hand = shape("g", { class: "hand" }, shape("circle", { r: 0.9 * unit }), fingers);
  const [x, y] = [frame.left + 5 * unit, frame.top + 96 * unit];
  const [scale, robot] = [[x + 50, y - 2.5 * unit], [frame.left + 50 * unit, frame.top + 4 * unit]];
  const guides = shape("g", { class: "other" },
    shape("polyline", { points: `${x},${y} ${x + 100},${y}` }),
    text("10 cm", { x: scale[0], y: scale[1] }), text("\u2191 robot", { x: robot[0], y: robot[1] }));

  // The targets choose first, so that their labels are the nearest.
  function placeLabels(read) {
    const things = bodies.map((body) => ({ ...body, box: boxAround(read(body.path), body.r) }));
    const [others, targets] = [true, false].map((is) => things.filter(({ kind }) => (kind === "other") === is));
    const all = [...targets, ...marks, ...others];
    const taken = [scale, robot].map((point) => boxAround(point, 2.2 * type, type));
    taken.push(...all.map(({ box }) => box));
    for (const { label, box } of all) label.place(box, taken, frame);
  }

  function show(step) {
    const { read } = moment(trace, step);
    stretches.forEach(({ from, to }, i) => {
      const end = Math.min(to, step);
      const points = [...pathBetween(trace, from, end), moment(trace, end).read(trace.hand)];
      lines[i].setAttribute("points", step < from ? "" : points.join(" "));
    });
    for (const { node, path } of bodies) place(node, read(path));
    placeLabels(read);
    place(hand, read(trace.hand));
    const half = 1.6 * unit + read(trace.opening) / 4;
    fingers.forEach((finger, i) => place(finger, [i ? half : -half, 0]));
  }
  const svg = canvasOf(frame, { class: "scene", role: "img", "aria-label": "The episode from above" });
  svg.append(guides, ...origins, ahead, ...lines, ...[...bodies, ...marks].map(({ node }) => node), hand,
    ...[...bodies, ...marks].map(({ label }) => label.node));
  return { svg, show };
}
