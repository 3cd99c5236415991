// One listener's profile and list, with buttons that play and skip as them.

import { $, counted, draw, el, empty, say, trackName, twoLines } from "./dom.js";
import { call } from "./http.js";

const GUEST = "dashboard-guest"; // so that trying the buttons alters no real listener
const FAVOURITES = 4;
const context = new Map();
let shown = { user: null, tracks: [] };
let turn = 0;
export let answered = false;

const user = () => $("user").value || null;

function movement(track, rank, before) {
  const old = before.indexOf(track);
  if (!before.length || old === rank) return "";
  return old < 0 ? "new" : old > rank ? `↑${old - rank}` : `↓${rank - old}`;
}

function row(item, move, listener) {
  const button = (text, skipped, className) =>
    el("button", { className, disabled: !listener, ariaLabel: `${text} ${item.title || item.track}`, onclick: () => play(listener, item.track, skipped) }, text);
  return el(
    "li",
    { className: move === "new" ? "new" : "" },
    trackName(item),
    twoLines("why", el("span", {}, item.reason), item.source),
    el("span", { className: move.startsWith("↓") ? "move down" : "move" }, move),
    button("Play", false, "primary"),
    button("Skip", true, ""),
  );
}

function profileRows(profile, recent) {
  const counts = [counted(profile.plays, "play"), counted(profile.skips, "skip"), counted(profile.ratings, "rating")];
  const rows = { History: counts, "Just played": recent, Artists: profile.top_artists, Tags: profile.top_tags };
  return Object.entries(rows).flatMap(([name, values]) => [
    el("dt", {}, name),
    el("dd", {}, values.slice(0, FAVOURITES).join(" · ") || "–"),
  ]);
}

function show(reply, recent) {
  const before = shown.user === reply.user ? shown.tracks : [];
  shown = { user: reply.user, tracks: reply.items.map((item) => item.track) };
  const buttons = () => [...$("items").querySelectorAll("button")];
  const focused = buttons().indexOf(document.activeElement);
  const rows = reply.items.map((item, rank) => row(item, movement(item.track, rank, before), reply.user));
  $("items").replaceChildren(...(rows.length ? rows : empty("No tracks yet. Publish some, or run streamrec import.")));
  buttons()[focused]?.focus();
  $("profile").replaceChildren(...profileRows(reply.profile, recent));
  say("notes", rows.length ? (reply.notes ?? []).join("; ") : "");
  answered = rows.length > 0;
}

export async function refresh(after = []) {
  const mine = ++turn; // a slow reply must not replace a later one
  const question = { user: user(), recommender: $("recommender").value, context: Object.fromEntries(context) };
  try {
    const reply = await call("recommend", { ...question, profile: true, after, wait_ms: 5000 });
    const recent = await call("dashboard/titles", reply.profile.recent);
    if (mine === turn) show(reply, recent);
  } catch (error) {
    if (mine === turn) say("notes", error.message, true);
  }
}

async function play(listener, track, skipped) {
  const id = `dashboard-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;
  try {
    await call("events", { type: "play", id, user: listener, track, skipped, context: Object.fromEntries(context) });
    await refresh([id]);
  } catch (error) {
    say("notes", error.message, true);
  }
}

function contextMenu([key, values]) {
  const options = values.map((value) => new Option(value, value, false, context.get(key) === value));
  const onchange = ({ target }) => (target.value ? context.set(key, target.value) : context.delete(key));
  const menu = el("select", { onchange, ariaLabel: key }, new Option("current", ""), ...options);
  return el("label", {}, key[0].toUpperCase() + key.slice(1), menu);
}

export function showChoices({ listeners, recommenders, contexts }) {
  const chosen = $("recommender").value;
  const names = recommenders.filter(({ status }) => status !== "failed").map(({ name }) => name);
  draw("recommender", names, () => names.map((name) => new Option(name, name, false, name === chosen)));
  draw("context", contexts, () => contexts.map(contextMenu));
  if (document.activeElement !== $("user")) draw("users", listeners, () => listeners.map((name) => new Option(name, name)));
}

function readAddress() {
  $("user").value = new URLSearchParams(location.hash.slice(1)).get("listener") ?? GUEST;
}

readAddress();
window.onhashchange = () => {
  readAddress();
  refresh();
};
$("question").onsubmit = (event) => {
  event.preventDefault();
  refresh();
};
$("question").onchange = () => {
  history.replaceState(null, "", `#${new URLSearchParams({ listener: $("user").value })}`);
  refresh();
};
