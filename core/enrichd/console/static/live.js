// Keeps a page current: fetches it again, and swaps only the parts that changed.

const INTERVAL_MS = 1500;
const AFTER_A_CHANGE_MS = 20000; // Workers answer a change a little later.
const RATE_WINDOW_MS = 10000;

const served = new Map();
const samples = new Map();
let watchUntil = 0;
let latest = 0;

const liveParts = (root) => root.querySelectorAll("[data-live]");

export async function fetchPage() {
  const response = await fetch(location.href);
  if (response.status === 401 || response.status === 404) location.reload();
  if (!response.ok) throw new Error(`The catalog answered ${response.status}.`);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

async function refresh() {
  const turn = ++latest;
  const fresh = await fetchPage().catch(() => null);
  if (turn !== latest) return;
  showPulse(fresh !== null);
  if (!fresh) return;
  for (const part of liveParts(fresh)) {
    const old = document.getElementById(part.id);
    const playing = [...(old?.querySelectorAll("video, audio") ?? [])].some((player) => !player.paused);
    if (old && !playing && served.get(part.id) !== part.innerHTML) swap(old, part);
  }
  document.querySelector("main").toggleAttribute("data-poll", fresh.querySelector("[data-poll]") !== null);
  decorate();
}

/** The focus, open tracebacks and the place in a text all stay as they were. */
function swap(old, part) {
  const focused = old.contains(document.activeElement) && document.activeElement.id;
  const kept = [...old.querySelectorAll("details[id], .prose")].map((it) => [it.id, it.open, it.scrollTop]);
  served.set(part.id, part.innerHTML);
  old.innerHTML = part.innerHTML; // Our own page, in which the server has escaped everything.
  for (const [id, open, scrollTop] of kept)
    Object.assign(document.getElementById(id) ?? {}, { open, scrollTop });
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

export function changed() {
  watchUntil = Date.now() + AFTER_A_CHANGE_MS;
  return refresh();
}

function showPulse(reachable) {
  const pulse = document.getElementById("pulse");
  const look = reachable ? ["live", "badge good"] : ["not connected", "badge bad"];
  if (pulse) Object.assign(pulse, { hidden: false, textContent: look[0], className: look[1] });
}

export function decorate() {
  for (const time of document.querySelectorAll("time[datetime]")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], {
      dateStyle: "medium",
      timeStyle: "short",
    });
  }
  for (const cell of document.querySelectorAll("[data-rate]")) showRate(cell);
}

function showRate(cell) {
  const now = { at: performance.now(), ended: Number(cell.dataset.ended) };
  const recent = (samples.get(cell.dataset.rate) ?? []).filter(({ at }) => now.at - at < RATE_WINDOW_MS);
  samples.set(cell.dataset.rate, [...recent, now]);
  if (!recent.length) return;
  // A retry takes tasks off the count, which must not read as a negative rate.
  const rate = (Math.max(0, now.ended - recent[0].ended) * 1000) / (now.at - recent[0].at);
  const digits = { maximumFractionDigits: rate < 10 ? 1 : 0 };
  cell.textContent = rate.toLocaleString("en", digits) + (cell.dataset.unit ?? "");
}

async function watch() {
  if (!document.hidden && (document.querySelector("[data-poll]") || Date.now() < watchUntil)) await refresh();
  setTimeout(watch, INTERVAL_MS);
}

for (const part of liveParts(document)) served.set(part.id, part.innerHTML);
decorate();
showPulse(true);
setTimeout(watch, INTERVAL_MS);
