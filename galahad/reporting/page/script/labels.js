// Places the labels of a drawing so that none covers another, or a marker.

const DIRECTIONS = [[0, -1], [0, 1], [1, 0], [-1, 0], [1, -1], [-1, -1], [1, 1], [-1, 1]];
const RINGS = 10;
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `100px ${getComputedStyle(document.body).fontFamily}`;

// A box is its centre, and half its width and height.
const boxAround = ([x, y], halfWidth, halfHeight = halfWidth) => ({ x, y, halfWidth, halfHeight });
const overlap = (a, b) =>
  Math.abs(a.x - b.x) < a.halfWidth + b.halfWidth && Math.abs(a.y - b.y) < a.halfHeight + b.halfHeight;
const within = (box, { left, top, size }) =>
  box.x - box.halfWidth >= left && box.x + box.halfWidth <= left + size
  && box.y - box.halfHeight >= top && box.y + box.halfHeight <= top + size;

// `size` is of the type. A label that has to stand off gets a line to what it names.
function labelOf(words, size, kind) {
  const [text, leader] = [shape("text", { "font-size": size }, words), shape("polyline", { class: "leader" })];
  const [halfWidth, halfHeight] = [size * (ruler.measureText(words).width / 200 + 0.2), size * 0.68];

  // Takes the nearest free place beside `marker`, and adds it to `taken`. With none, it is hidden.
  function place(marker, taken, frame) {
    for (let ring = 0; ring < RINGS; ring += 1) {
      const gap = marker.halfWidth + size * (0.05 + 0.9 * ring);
      for (const [dx, dy] of DIRECTIONS) {
        const centre = [marker.x + dx * (gap + halfWidth), marker.y + dy * (gap + halfHeight)];
        const box = boxAround(centre, halfWidth, halfHeight);
        if (!within(box, frame) || taken.some((other) => overlap(box, other))) continue;
        filled(text, { x: box.x, y: box.y, visibility: "visible" }, []);
        const line = [marker.x, marker.y, marker.x + dx * gap, marker.y + dy * gap];
        leader.setAttribute("points", ring ? line.join(" ") : "");
        taken.push(box);
        return;
      }
    }
    text.setAttribute("visibility", "hidden");
    leader.setAttribute("points", "");
  }
  return { node: shape("g", { class: `label ${kind}` }, leader, text), place };
}
