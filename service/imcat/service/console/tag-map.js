// The map of tags. Each has a dot, and a name where there is room, the most distinctive first.

import { count, fill, h, svg } from "./dom.js";
import { link } from "./links.js";
import { hue } from "./parts.js";

const MARGIN = 32;

function draw(spots, width, height) {
  const most = Math.max(...spots.map((spot) => spot.items));
  const ruler = document.createElement("canvas").getContext("2d");
  const ranks = new Map(spots.map((spot, n) => [spot, n - spots.findIndex((other) => other.intent === spot.intent)]));
  const [taken, dots, names] = [[], [], []];
  for (const spot of spots.toSorted((a, b) => ranks.get(a) - ranks.get(b))) {
    const [x, y] = [MARGIN + spot.x * (width - 2 * MARGIN), MARGIN + spot.y * (height - 2 * MARGIN)];
    const [href, size] = [link("items", { tag: spot.tag }), ranks.get(spot) ? 12 : 15];
    const about = () => [{ href }, hue(spot.intent), svg("title", `${spot.tag}: ${count(spot.items)} items`)];
    dots.push(
      svg("a", about(), { tabindex: -1 }, svg("circle", { cx: x, cy: y, r: 3 + 9 * Math.sqrt(spot.items / most) })),
    );
    const text = spot.tag.length > 28 ? `${spot.tag.slice(0, 27)}…` : spot.tag;
    ruler.font = `600 ${size}px system-ui`;
    const half = ruler.measureText(text).width / 2 + 3;
    const centre = Math.min(Math.max(x, half), width - half);
    const line = [y - 11, y + 12, y, y - 20, y + 21].find((at) =>
      taken.every((box) => Math.abs(box.x - centre) > box.half + half || Math.abs(box.y - at) > 15),
    );
    if (line === undefined) continue;
    taken.push({ x: centre, y: line, half });
    names.push(svg("a", about(), svg("text", { x: centre, y: line, "font-size": size }, text)));
  }
  return svg("svg", { width, height, role: "group", "aria-label": "Tags by cluster" }, dots, names);
}

export function tagMap(spots) {
  const frame = h(".map");
  new ResizeObserver(
    () => frame.clientWidth && fill(frame, draw(spots, frame.clientWidth, frame.clientHeight)),
  ).observe(frame);
  return frame;
}
