// Building the page. Listeners' and catalogues' text only ever becomes text nodes.

export const $ = (id) => document.getElementById(id);

export function el(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child != null));
  return element;
}

const drawn = new Map();

/** Refill an element only when its data has changed, so that focus and selections survive. */
export function draw(id, data, build) {
  const key = JSON.stringify(data);
  if (drawn.get(id) === key) return;
  drawn.set(id, key);
  $(id).replaceChildren(...build(data));
}

export function say(id, text, isError = false) {
  $(id).replaceChildren(text);
  $(id).classList.toggle("error", isError);
}

export const number = (value, digits = 0) =>
  value.toLocaleString("en", { maximumFractionDigits: digits });
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${number(100 * share)}%`;
export const empty = (text, tag = "li") => [el(tag, { className: "empty" }, text)];

export function twoLines(className, first, second) {
  return el("div", { className, title: `${first.textContent}\n${second}` }, first, el("small", {}, second));
}

export function trackName({ title, track, artist }) {
  return twoLines("name", el("b", {}, title || track), [artist ?? []].flat().join(", "));
}

export function meter(share, text) {
  const bar = el("i");
  bar.style.setProperty("--share", `${100 * share}%`);
  return el("div", { className: "meter" }, el("span", {}, text), bar);
}
