// The values that the policy reported step by step, on the scrubber's axis.

const figure = (value) => String(Number(value.toPrecision(4)));

function chartOf([name, low, high, steps, values], last) {
  const x = (step) => (100 * step) / (last || 1);
  const y = (value) => (high > low ? 95 - (90 * (value - low)) / (high - low) : 50);
  const points = steps.map((step, i) => `${x(step)},${y(values[i])}`);
  const [cursor, readout] = [shape("polyline", { class: "cursor" }), element("span")];
  const dot = shape("polyline", { class: "dot" });
  const node = element("div", { class: "series" },
    element("p", { class: "note" }, element("b", {}, name), readout,
      element("span", {}, `${figure(low)} to ${figure(high)}`)),
    shape("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true },
      cursor, shape("polyline", { points: points.join(" ") }), dot));
  function show(step) {
    const i = steps.findLastIndex((each) => each <= step);
    cursor.setAttribute("points", `${x(step)},0 ${x(step)},100`);
    dot.setAttribute("points", i < 0 ? "" : `${points[i]} ${points[i]}`);
    readout.textContent = i < 0 ? "no value yet" : `${figure(values[i])} at step ${steps[i]}`;
  }
  return { node, show };
}

function chartsOf(episode, last) {
  const [count, ...drawn] = episode.series ?? [0];
  const charts = drawn.map((each) => chartOf(each, last));
  const more = count > drawn.length
    && element("p", { class: "note" }, `The first ${drawn.length} of ${count} series.`);
  return {
    nodes: [...charts.map((chart) => chart.node), more],
    show: (step) => charts.forEach((chart) => chart.show(step)),
  };
}
