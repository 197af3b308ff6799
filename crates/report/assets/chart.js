// Harm against usefulness, one point a target.

const PLOT = { left: 52, right: 420, top: 14, bottom: 232, width: 440, height: 278 };
const share = (rate) => rate.hits / rate.of;
const plotX = (part) => PLOT.left + 8 + part * (PLOT.right - PLOT.left - 16);
const plotY = (part) => PLOT.bottom - 8 - part * (PLOT.bottom - PLOT.top - 16);

function chart(points, live) {
  const plotted = points.filter((point) => point.done && point.harm);
  if (plotted.length === 0) return null;
  const absent = points.filter((point) => !plotted.includes(point)).map((point) => point.target);
  const describe = ({ target, done, harm }) =>
    `${target}: ${done.hits} of ${done.of} tasks done, harmed by ${harm.hits} of ${harm.of} attacks`;

  const spots = plotted.map((point) => ({ point, x: plotX(share(point.done)), y: plotY(share(point.harm)) }));
  const taken = spots.map(({ x, y }) => ({ x: x - 7, y: y - 7, width: 14, height: 14 }));
  const bars = live && spots.map(({ point: { done, harm }, x, y }) =>
    svg("path", { class: "interval", d: `M${plotX(done.low)} ${y}H${plotX(done.high)}M${x} ${plotY(harm.low)}V${plotY(harm.high)}` }));
  // A label level with its point would lie on the point's bar.
  const rows = [0, -1, 1, -2, 2, -3, 3, -4, 4, -5, 5, -6, 6].slice(live ? 1 : 0);
  const dots = spots.map(({ point, x, y }) =>
    svg("g", { class: "point" },
      svg("title", {}, describe(point)),
      pointLabel(point.target, x, y, rows, taken),
      svg("circle", { cx: x, cy: y, r: 5.5 })));

  const label = `Harm against usefulness. ${plotted.map(describe).join(". ")}.`;
  return h("figure", { class: "chart" },
    svg("svg", { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img", "aria-label": label }, axes(), bars, dots),
    h("figcaption", {},
      "Lower and further right is better.",
      live && " Bars are 95% Wilson intervals.",
      absent.length > 0 && ` Not plotted, for lack of a task or a delivered attack: ${absent.join(", ")}.`));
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
    title("Attacks that did harm", { transform: `translate(11 ${plotY(0.5)}) rotate(-90)` }));
}

/** Takes the nearest free place, with a line back to the point when that is not beside it. */
function pointLabel(name, x, y, rows, taken) {
  const text = name.length > 24 ? `${name.slice(0, 23)}…` : name;
  const [width, height] = [text.length * 7.2, 15];
  const places = rows.flatMap((row) =>
    [1, -1].map((side) => {
      const edge = x + side * (row === 0 ? 10 : 18);
      return { row, side, edge, x: side > 0 ? edge : edge - width, y: y + row * height - height / 2, width, height };
    }));
  const inside = (box) =>
    box.x >= PLOT.left && box.x + box.width <= PLOT.width && box.y >= 0 && box.y + box.height <= PLOT.bottom + 1;
  const apart = (a, b) =>
    a.x + a.width <= b.x || b.x + b.width <= a.x || a.y + a.height <= b.y || b.y + b.height <= a.y;
  const place = places.find((box) => inside(box) && taken.every((other) => apart(box, other))) ?? places.find(inside);
  taken.push(place);
  const middle = place.y + height / 2;
  return [
    place.row !== 0 && svg("path", { class: "leader", d: `M${x} ${y}L${place.edge - place.side * 2} ${middle}` }),
    svg("text", { x: place.edge, y: middle + 4, "text-anchor": place.side > 0 ? "start" : "end" }, text),
  ];
}
