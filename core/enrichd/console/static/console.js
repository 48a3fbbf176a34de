// The console's script. Every page can be read without it.

import { api, attempt, counted, on, onSubmit, say } from "./api.js";
import { changed } from "./live.js";
import "./editing.js";
import "./erasing.js";
import "./upload.js";

on("click", "[data-call]", (button) =>
  attempt(button, async () => {
    const call = JSON.parse(button.dataset.call);
    if (call.ask && !confirm(call.ask)) return;
    const answer = await api(call.method, call.url, call.body ?? undefined);
    if (call.go) return location.assign(call.go);
    say(call.say ?? `${counted(answer.tasks, "task")} queued again.`);
    await changed();
  }),
);

onSubmit("folder", (form, { name }) => {
  const path = `${JSON.parse(form.dataset.parent).replace(/\/$/, "")}/${name.trim()}`;
  location.assign(`/console/files?${new URLSearchParams({ path })}`);
});

const openMenus = () => [...document.querySelectorAll("details.menu[open]")];

document.addEventListener("click", ({ target }) => {
  for (const menu of openMenus()) menu.open = menu.contains(target);
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    for (const menu of openMenus()) {
      menu.open = false;
      menu.querySelector("summary").focus();
    }
  } else if (event.key === "/" && !event.target.closest("textarea, dialog, input:not([type=checkbox])")) {
    event.preventDefault();
    document.getElementById("q")?.focus();
    document.getElementById("q")?.select();
  }
});

function explainSilence() {
  const player = document.querySelector(".viewer :is(video, audio)");
  if (player)
    document.querySelector("[data-unplayable]").hidden = player.networkState !== player.NETWORK_NO_SOURCE;
}

// A player gives up just after its last source has failed, which may be before this script runs.
document.addEventListener("error", () => setTimeout(explainSilence, 100), true);
addEventListener("load", explainSilence);

const found = document.querySelector(".prose mark");
if (found) found.closest(".prose").scrollTop = found.offsetTop - 80;

// A token that was refused should not stay in the address bar either.
if (new URLSearchParams(location.search).has("token")) history.replaceState(null, "", location.pathname);
