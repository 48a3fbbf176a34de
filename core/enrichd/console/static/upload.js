// Uploads chosen or dropped files and folders, a few at a time. It replaces nothing unasked.

import { api, counted, explain, fileUrl, make, on, say, SAME_SITE, UNREACHABLE } from "./api.js";
import { changed } from "./live.js";

const AT_ONCE = 3;
const MOST_PROBLEMS_LISTED = 200;

const tray = document.getElementById("uploads");
const waiting = [];
const tally = { active: 0, stored: 0, refused: 0, bytes: 0, sent: 0 };

function enqueue(file, name, replace = false) {
  const folder = JSON.parse(tray.dataset.into).replace(/\/$/, "");
  waiting.push({ file, name, path: `${folder}/${name}`, replace });
  tally.bytes += file.size;
  tray.hidden = false;
  if (tally.active < AT_ONCE) drain();
}

async function drain() {
  tally.active++;
  for (let job; (job = waiting.shift());) {
    show();
    await store(job).catch((error) => refuse(job, error.message, "Try again"));
  }
  tally.active--;
  show();
  if (!tally.active) changed();
}

async function store(job) {
  if (!job.replace) {
    const { items } = await api(
      "GET",
      `/elements?${new URLSearchParams({ path: job.path, origin: "Original" })}`,
    );
    if (items.length)
      return refuse({ ...job, replace: true }, "A file of this name is already here.", "Replace");
  }
  await send(job);
  tally.stored++;
}

// `fetch` cannot report an upload's progress.
function send({ file, path }) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    let sent = 0;
    request.open("PUT", fileUrl(path));
    // A browser guesses the type from the name. The catalog's workers look at the bytes.
    const headers = { ...SAME_SITE, "Content-Type": "application/octet-stream" };
    for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
    request.upload.onprogress = ({ loaded }) => {
      tally.sent += loaded - sent;
      sent = loaded;
      show();
    };
    request.onload = () =>
      request.status < 300 ? resolve() : reject(new Error(explain(request.status, request.responseText)));
    request.onerror = () => reject(new Error(UNREACHABLE));
    request.send(file);
  });
}

function refuse(job, reason, remedy) {
  tally.refused++;
  const list = tray.querySelector("ul");
  if (list.children.length >= MOST_PROBLEMS_LISTED) return;
  const again = make("button", { className: "small" }, remedy);
  const row = make("li", {}, make("span", {}, make("bdi", {}, job.name), make("small", {}, reason)), again);
  again.onclick = () => {
    row.remove();
    tally.refused--;
    enqueue(job.file, job.name, job.replace);
  };
  list.append(row);
}

function show() {
  const left = waiting.length + tally.active;
  const refused = tally.refused ? `, ${tally.refused} not` : "";
  tray.querySelector("strong").textContent = left
    ? `Uploading: ${counted(left, "file")} to go`
    : `${counted(tally.stored, "file")} uploaded${refused}`;
  Object.assign(tray.querySelector("progress"), { hidden: !left, max: tally.bytes || 1, value: tally.sent });
  if (!left) tally.bytes = tally.sent = 0;
}

async function walk(entry) {
  if (entry.isFile) return enqueue(await new Promise(entry.file.bind(entry)), entry.fullPath.slice(1));
  const reader = entry.createReader();
  for (let part; (part = await new Promise(reader.readEntries.bind(reader))).length;) {
    for (const child of part) await walk(child);
  }
}

function dropped(event) {
  event.preventDefault();
  document.body.classList.remove("dropping");
  for (const item of event.dataTransfer.items) {
    if (item.kind !== "file") continue;
    const entry = item.webkitGetAsEntry();
    if (entry?.isDirectory) walk(entry).catch(() => say(`Part of “${entry.name}” could not be read.`, true));
    else enqueue(item.getAsFile(), item.getAsFile().name);
  }
}

if (tray) {
  const chooser = document.getElementById("chosen-files");
  let fromThisPage = false; // A dragged thumbnail counts as a file too.
  const forFiles = (listener) => (event) => {
    if (!fromThisPage && event.dataTransfer.types.includes("Files")) listener(event);
  };
  on("click", "[data-upload]", () => chooser.click());
  on("click", "#uploads header button", () => (tray.hidden = true));
  chooser.onchange = () => {
    for (const file of chooser.files) enqueue(file, file.name);
    chooser.value = "";
  };
  document.ondragstart = () => void (fromThisPage = true);
  document.ondragend = () => void (fromThisPage = false);
  document.ondragover = forFiles((event) => {
    event.preventDefault();
    document.body.classList.add("dropping");
  });
  document.ondragleave = (event) => {
    if (!event.relatedTarget) document.body.classList.remove("dropping");
  };
  document.ondrop = forFiles(dropped);
  addEventListener("beforeunload", (event) => tally.active && event.preventDefault());
}
