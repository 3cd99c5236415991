// The drop zone that names a clip.

import { $, el, number, percent, say, trackName } from "./dom.js";
import { call } from "./http.js";

let largest = Infinity;
let turn = 0;

export function limitClips({ max_record_bytes }) {
  largest = 0.75 * max_record_bytes - 1000; // base64 takes four bytes for three
}

function base64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(";base64,")[1] ?? "");
    reader.onerror = () => reject(new Error(`${file.name} can't be read.`));
    reader.readAsDataURL(file);
  });
}

async function verdict({ match }) {
  if (!match) return el("b", {}, "No match among the enrolled tracks.");
  const [title] = await call("dashboard/titles", [match.track]);
  const seconds = Math.max(Math.round(match.offset_ms / 1000), 0);
  const place = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
  return el("span", {}, el("b", {}, title), ` from ${place}, confidence ${percent(match.confidence)}`);
}

async function identify(file) {
  if (!file) return;
  const mine = ++turn;
  $("alike").replaceChildren();
  say("match", `Listening to ${file.name}…`);
  try {
    if (file.size > largest) throw new Error(`${file.name} is over ${number(largest / 2 ** 20, 1)} MB. Cut a shorter clip.`);
    const reply = await call("recommend", { clip: { data: await base64(file) }, count: 4 });
    const found = await verdict(reply);
    if (mine !== turn) return;
    say("match", found);
    const alike = reply.items.filter(({ source }) => source !== "popular");
    $("alike").replaceChildren(...alike.map((item) => el("li", {}, trackName(item), el("small", {}, item.reason))));
  } catch (error) {
    if (mine === turn) say("match", error.message, true);
  }
}

$("clip").onchange = ({ target }) => {
  identify(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
};
$("drop").ondragover = (event) => {
  event.preventDefault();
  $("drop").classList.add("over");
};
$("drop").ondragleave = () => $("drop").classList.remove("over");
$("drop").ondrop = (event) => {
  event.preventDefault();
  $("drop").classList.remove("over");
  identify(event.dataTransfer.files[0]);
};
