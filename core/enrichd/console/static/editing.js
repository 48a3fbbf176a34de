// What people add on an element's page: properties, annotations and the meaning of mentions.

import { api, attempt, fileUrl, make, on, onSubmit, say } from "./api.js";
import { changed } from "./live.js";

const SUGGESTIONS = 5;

onSubmit("property", async (form, { name, value, json }) => {
  const url = `/elements/${form.dataset.oid}/properties/${encodeURIComponent(name.trim())}`;
  await api("PUT", url, json ? new Blob([value]) : value);
  form.reset();
  say("The property is saved.");
  await changed();
});

onSubmit("annotation", async (form, { note, file, dtype }) => {
  if (Boolean(note.trim()) === Boolean(file.name))
    throw new Error("Write a note or choose a file: one of the two.");
  const { oid, tstamp, path } = JSON.parse(form.dataset.source);
  dtype = dtype.trim() || "annotation";
  if (!/^[\w-]+$/.test(dtype)) throw new Error("A dtype may hold only letters, digits, “-” and “_”.");
  // The time keeps the name apart from those of earlier annotations.
  const name = `${path}.${dtype}.${new Date().toISOString().replace(/\D/g, "")}.${file.name || "txt"}`;
  await api("PUT", fileUrl(name), file.name ? file : new Blob([note]), {
    "Content-Type": file.name ? "application/octet-stream" : "text/plain",
    "Enrichd-Derived": JSON.stringify({ oid, tstamp, dtype }),
  });
  form.reset();
  say("The annotation is attached.");
  await changed();
});

const dialog = document.getElementById("resolver");
const fields = dialog?.querySelector("form").elements;
let mention;
let typing;

on("click", "[data-mention]", (link, event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  mention = JSON.parse(link.dataset.mention);
  dialog.querySelector("[data-words]").textContent = link.textContent;
  dialog.querySelector("[role=alert]").textContent = "";
  dialog.querySelector(".suggestions").replaceChildren();
  for (const part of dialog.querySelectorAll("[data-current], [data-unresolve]"))
    part.hidden = !mention.entity;
  const current = Object.assign(dialog.querySelector("[data-current] a"), {
    href: link.href,
    textContent: "…",
  });
  fields.title.value = mention.title;
  fields.concept.value = mention.concept;
  dialog.showModal();
  fields.title.select();
  attempt(current, async () => {
    if (mention.entity) current.textContent = (await api("GET", `/elements/${mention.entity}`)).title;
    await suggest();
  });
});

async function suggest() {
  const q = fields.title.value;
  const query = new URLSearchParams({ q, concept: fields.concept.value, limit: SUGGESTIONS });
  const { items } = await api("GET", `/search?${query}`);
  if (q !== fields.title.value) return;
  const rows = items
    .filter((hit) => hit.kind === "entity" && hit.oid !== mention.entity)
    .map((hit) => {
      const button = make("button", { type: "button", className: "chip", dir: "auto" }, hit.title);
      button.onclick = () => attempt(button, () => resolve("PUT", { oid: hit.oid }));
      return make("li", {}, button);
    });
  dialog.querySelector(".suggestions").replaceChildren(...rows);
}

async function resolve(method, resolution) {
  await api(method, `/mentions/${mention.id}/entity`, resolution);
  dialog.close();
  say(resolution ? "The mention is resolved." : "The mention now means no entity.");
  await changed();
}

on("input", "#resolver input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => suggest().catch(() => {}), 200); // Resolving works without suggestions.
});
on("click", "[data-unresolve]", (button) => attempt(button, () => resolve("DELETE")));
on("click", "[data-close]", () => dialog.close());
onSubmit("resolution", (_, resolution) => resolve("PUT", resolution));
