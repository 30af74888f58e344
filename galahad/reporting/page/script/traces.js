// An episode's trace, unpacked when it is first needed. traces.py has the layout.

const blocks = byId("traces").textContent.split(" ");
const LINES_BEFORE_BODIES = 6;
const BLOCKS_KEPT = 32;
const unpackedBlocks = new Map();

function block(index) {
  if (unpackedBlocks.size > BLOCKS_KEPT) unpackedBlocks.clear();
  if (!unpackedBlocks.has(index)) unpackedBlocks.set(index, inflated(blocks[index]));
  return unpackedBlocks.get(index);
}

// A point is [across, down] in millimetres, as LIBERO's front camera has the table: world y to
// the right, and x downwards. Each list has an entry for each of `steps`.
async function traceOf(episode) {
  const [index, start, frames, names] = episode.trace;
  const bytes = await block(index);
  const line = (number) => {
    let sum = 0;
    return Array.from({ length: frames }, (_, frame) => {
      const at = start + number * frames + frame;
      const folded = bytes[at] | (bytes[at + bytes.length / 2] << 8);
      return (sum += (folded >> 1) ^ -(folded & 1));
    });
  };
  const points = (number) => {
    const across = line(number + 1);
    return line(number).map((down, frame) => [across[frame], down]);
  };
  return {
    steps: line(0), hand: points(1), height: line(3), opening: line(4), held: line(5),
    bodies: data.shared[names].map(([name, label], i) =>
      ({ name, label, path: points(LINES_BEFORE_BODIES + 2 * i) })),
  };
}

// The last kept frame up to `step`, and a function that reads any list at `step` itself.
function moment(trace, step) {
  const frame = trace.steps.findLastIndex((each) => each <= step);
  const next = Math.min(frame + 1, trace.steps.length - 1);
  const share = (step - trace.steps[frame]) / (trace.steps[next] - trace.steps[frame] || 1);
  const mix = (a, b) => (Array.isArray(a) ? a.map((each, i) => mix(each, b[i])) : a + share * (b - a));
  return { frame, read: (list) => mix(list[frame], list[next]) };
}
