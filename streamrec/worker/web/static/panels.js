// The panels that only show: charts, recommenders, rejections and clusters.

import { $, draw, el, empty, meter, number, percent, trackName, twoLines } from "./dom.js";

function chart(id, entries, format, whenEmpty) {
  const row = (entry) => el("li", {}, trackName(entry), el("span", { className: "value" }, format(entry.value)));
  draw(id, entries, () => (entries.length ? entries.map(row) : empty(whenEmpty)));
}

export function showCharts({ charts }) {
  chart("trending", charts.trending, (plays) => number(plays, plays < 10 ? 1 : 0), "No plays yet.");
  chart("rising", charts.rising, (lift) => `×${lift.toFixed(1)}`, "Nothing stands out from its usual share.");
}

function recommenderRows({ name, summary, status, weight, hits, last_error }) {
  const state = el("span", { className: "state" }, status);
  state.dataset.state = status;
  const share = (value) => el("td", {}, value === null ? null : meter(value, percent(value)));
  const head = el("th", { scope: "row", title: summary }, name);
  const rows = [el("tr", {}, head, el("td", {}, state), share(weight), share(hits))];
  if (last_error) rows.push(el("tr", {}, el("td", { colSpan: 4, className: "error" }, last_error)));
  return rows;
}

export function showRecommenders({ recommenders, samples }) {
  $("samples").textContent = samples ? "Hit rate: the next play was in its top ten." : "Scored once plays arrive.";
  draw("recommenders", recommenders, () => recommenders.flatMap(recommenderRows));
}

export function showRejections({ rejections, stats }) {
  $("rejected").textContent = stats.rejected ? `${number(stats.rejected)} in all` : "";
  const row = ({ reason, topic, partition, offset, value }) => {
    const place = el("small", {}, ` ${topic}, partition ${partition}, offset ${offset}`);
    return el("li", {}, el("p", {}, reason), place, el("code", { title: value ?? "" }, value));
  };
  draw("rejections", rejections, () => (rejections.length ? rejections.map(row) : empty("None since this worker started.")));
}

const opened = new Set(); // paths of labels, so that a refresh closes nothing

function branches(parent, path, largest) {
  return parent.children.map((node) => {
    const name = twoLines("name", el("b", {}, node.label), node.examples.join(" · "));
    const size = meter(node.size / largest, number(node.size));
    if (!node.children.length) return el("div", { className: "leaf" }, name, size);
    const key = `${path}/${node.label}`;
    const inner = el("div", {}, ...branches(node, key, largest));
    const ontoggle = ({ target }) => (target.open ? opened.add(key) : opened.delete(key));
    return el("details", { open: opened.has(key), ontoggle }, el("summary", {}, name, size), inner);
  });
}

export function showClusters(tree) {
  draw("clusters", tree, () => {
    if (!tree) return empty("No running recommender groups the tracks.", "p");
    if (!tree.children.length) return empty("Clusters form as tracks are described and played.", "p");
    return branches(tree, "", Math.max(...tree.children.map((node) => node.size), 1));
  });
}
