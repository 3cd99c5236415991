// Polls the worker, and hands what it says to each panel.

import { $, counted } from "./dom.js";
import { showGauges } from "./gauges.js";
import { call } from "./http.js";
import { limitClips } from "./identify.js";
import { answered, refresh, showChoices } from "./listener.js";
import { showCharts, showClusters, showRecommenders, showRejections } from "./panels.js";

const POLL_MS = 1000;
const PATIENCE_MS = 8000;
const POLLS_PER_TREE = 10;
const PANELS = [showTotals, showGauges, showCharts, showRecommenders, showRejections, showChoices, limitClips];

function showStatus(text, state) {
  if ($("status").textContent !== text) $("status").textContent = text;
  $("status").dataset.state = state;
  document.body.classList.toggle("stale", state === "failed");
}

function showTotals({ stats, healthy, ready }) {
  const totals = { play: stats.events.play, listener: stats.listeners, track: stats.tracks };
  $("totals").textContent = Object.entries(totals).map(([noun, count]) => counted(count, noun)).join(" · ");
  if (!healthy) showStatus("Not reading from Kafka", "failed");
  else showStatus(ready ? "Live" : "Catching up", ready ? "ready" : "waiting");
}

async function poll(count) {
  try {
    const overview = await call("dashboard/overview", undefined, PATIENCE_MS);
    for (const show of PANELS) show(overview);
    if (overview.ready && !answered) await refresh();
    if (count % POLLS_PER_TREE === 0) showClusters(await call("dashboard/clusters"));
    return count + 1;
  } catch (error) {
    if (error.status === 503) showStatus("Starting", "waiting");
    else showStatus(error.message, "failed");
    return 0;
  }
}

for (let count = 0; ; await new Promise((resolve) => setTimeout(resolve, POLL_MS))) {
  if (!document.hidden) count = await poll(count);
}
