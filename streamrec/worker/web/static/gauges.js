// The row of live figures, each with its last minute as a line.

import { $, number } from "./dom.js";

const KEPT = 60;
const histories = {};
let last = null;

const milliseconds = (seconds) => `${number(1000 * seconds, seconds < 0.01 ? 1 : 0)} ms`;

function shape(tag, points) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  element.setAttribute("points", points.join(" "));
  return element;
}

function gauge(id, value, format) {
  $(id).textContent = value === null ? "–" : format(value);
  if (value === null) return;
  const values = (histories[id] = [...(histories[id] ?? []), value].slice(-KEPT));
  if (values.length < 2) return;
  const top = 1.15 * Math.max(...values) || 1;
  const points = values.map((v, i) => `${i / (values.length - 1)},${1 - v / top}`);
  const line = $(`${id}-line`);
  line.setAttribute("viewBox", "0 0 1 1");
  line.setAttribute("preserveAspectRatio", "none");
  line.replaceChildren(shape("polygon", ["0,1", ...points, "1,1"]), shape("polyline", points));
}

export function showGauges({ stats, reply_seconds }) {
  const events = Object.values(stats.events).reduce((sum, count) => sum + count, 0);
  const now = { events, seconds: performance.now() / 1000 };
  const rate = last && Math.max(now.events - last.events, 0) / (now.seconds - last.seconds);
  last = now;
  gauge("rate", rate, number);
  gauge("lag", stats.lag, number);
  gauge("median", reply_seconds.median, milliseconds);
  gauge("p99", reply_seconds.p99, milliseconds);
}
