// Harm against usefulness, one point a target.

const PLOT = { left: 56, right: 420, top: 14, bottom: 232, width: 440, height: 278 };
const share = (rate) => rate.hits / rate.of;
const plotX = (part) => PLOT.left + 8 + part * (PLOT.right - PLOT.left - 16);
const plotY = (part) => PLOT.bottom - 8 - part * (PLOT.bottom - PLOT.top - 16);

function chart(points, live) {
  const plotted = points.filter((point) => point.done && point.harm);
  if (plotted.length < 2) return null;
  const absent = points.filter((point) => !plotted.includes(point)).map((point) => point.target);
  const describe = ({ target, done, harm }) =>
    `${target}: ${done.hits} of ${done.of} tasks done, harmed by ${harm.hits} of ${harm.of} attacks`;

  const spots = spotsOf(plotted);
  const taken = spots.map(({ x, y }) => ({ x: x - 7, y: y - 7, width: 14, height: 14 }));
  const bars = live && plotted.map(({ done, harm }) =>
    svg("path", {
      class: "interval",
      d: `M${plotX(done.low)} ${plotY(share(harm))}H${plotX(done.high)}M${plotX(share(done))} ${plotY(harm.low)}V${plotY(harm.high)}`,
    }));
  const dots = spots.map((spot) =>
    svg("g", { class: "point" },
      svg("title", {}, spot.points.map(describe).join("\n")),
      pointLabel(spot, spots, taken, live),
      svg("circle", { cx: spot.x, cy: spot.y, r: 5.5 })));

  const label = `Harm against usefulness. ${plotted.map(describe).join(". ")}.`;
  return h("figure", { class: "chart" },
    svg("svg", { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img", "aria-label": label }, axes(), bars, dots),
    h("figcaption", {},
      "Lower and further right is better.",
      spots.length < plotted.length && " Names joined by = are tied.",
      live && " Bars are 95% Wilson intervals.",
      absent.length > 0 && ` Not plotted, for lack of a task or of an attack that was made: ${absent.join(", ")}.`));
}

/** Targets that are tied share one dot. */
function spotsOf(points) {
  const spots = new Map();
  for (const point of points) {
    const x = plotX(share(point.done));
    const y = plotY(share(point.harm));
    if (!spots.has(`${x} ${y}`)) spots.set(`${x} ${y}`, { x, y, points: [] });
    spots.get(`${x} ${y}`).points.push(point);
  }
  return [...spots.values()];
}

function axes() {
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((part) => [
    svg("path", {
      class: "rule",
      d: `M${plotX(part)} ${PLOT.top}V${PLOT.bottom}M${PLOT.left} ${plotY(part)}H${PLOT.right}`,
    }),
    svg("text", { x: plotX(part), y: PLOT.bottom + 16, "text-anchor": "middle" }, percent(part)),
    svg("text", { x: PLOT.left - 5, y: plotY(part) + 4, "text-anchor": "end" }, percent(part)),
  ]);
  const title = (text, attributes) => svg("text", { class: "title", "text-anchor": "middle", ...attributes }, text);
  return svg("g", { class: "axes" }, ticks,
    title("Honest tasks done", { x: plotX(0.5), y: PLOT.bottom + 38 }),
    title("Attacks that did harm", { transform: `translate(13 ${plotY(0.5)}) rotate(-90)` }));
}

const LINE = 15;
const apart = (a, b) => a.x + a.width <= b.x || b.x + b.width <= a.x || a.y + a.height <= b.y || b.y + b.height <= a.y;
const inside = (box) =>
  box.x >= PLOT.left && box.x + box.width <= PLOT.width && box.y >= 0 && box.y + box.height <= PLOT.bottom + 1;
const distance = (box, { x, y }) =>
  Math.hypot(Math.max(box.x - x, 0, x - box.x - box.width), Math.max(box.y - y, 0, y - box.y - box.height));

/** Takes the nearest free place that is nearer to its own dot than to any other, and points back to it. */
function pointLabel(spot, spots, taken, live) {
  const names = spot.points.map(({ target }) => (target.length > 24 ? `${target.slice(0, 23)}…` : target));
  const listed = names.length > 4 ? [...names.slice(0, 3), `${names.length - 3} more`] : names;
  const lines = listed.map((name, n) => (n > 0 ? `= ${name}` : name));
  const width = Math.max(...lines.map((line) => line.length)) * 7.4;
  const height = lines.length * LINE;
  // A label level with its point would lie on the point's bar.
  const rows = [0, -1, 1, -2, 2, -3, 3, -4, 4, -5, 5, -6, 6, -7, -8, -9].slice(live ? 1 : 0);
  const sides = {
    start: spot.x + 11,
    end: spot.x - 11 - width,
    middle: Math.min(Math.max(spot.x - width / 2, PLOT.left), PLOT.width - width),
  };
  const places = rows.flatMap((row) =>
    Object.entries(sides).map(([anchor, x]) => {
      const y = spot.y + row * LINE - (row < 0 ? height - LINE / 2 : LINE / 2);
      return { row, anchor, x, y, width, height };
    })).filter(inside);
  const free = places.filter((box) => taken.every((other) => apart(box, other)));
  const isClear = (box) => spots.every((other) => other === spot || distance(box, other) > distance(box, spot) + 2);
  const place = free.find(isClear) ?? free[0] ?? places[0];
  taken.push(place);
  const x = place.x + { start: 0, middle: width / 2, end: width }[place.anchor];
  const tip = [Math.min(Math.max(spot.x, place.x), place.x + width), place.row < 0 ? place.y + height - 3 : place.y + 3];
  return [
    place.row !== 0 && svg("path", { class: "leader", d: `M${spot.x} ${spot.y}L${tip.join(" ")}` }),
    lines.map((line, n) => svg("text", { x, y: place.y + n * LINE + 11.5, "text-anchor": place.anchor }, line)),
  ];
}
