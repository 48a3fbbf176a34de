// Makes an erasure's plan, remembers what was unticked on each of its pages, and confirms it.

import { api, attempt, counted, on, onSubmit } from "./api.js";
import { decorate, fetchPage } from "./live.js";

async function plan(request) {
  const { id } = await api("POST", "/erasures", request);
  location.assign(`/console/erasures/${id}${request.query ? `?q=${encodeURIComponent(request.query)}` : ""}`);
}

on("click", "[data-plan]", (button) => attempt(button, () => plan(JSON.parse(button.dataset.plan))));
onSubmit("plan", (_, request) => plan(request));

const review = document.querySelector("[data-form=confirmation]:has(#ticked)");

if (review) {
  // Ids alone, shared by every tab that shows this plan.
  const key = `spared-${review.dataset.erasure}`;
  const total = Number(review.dataset.total);
  const spared = () => new Set(JSON.parse(localStorage.getItem(key)));

  const show = () => {
    const unticked = spared();
    for (const box of review.querySelectorAll("[type=checkbox]")) box.checked = !unticked.has(box.value);
    const [ticked, all] = [total - unticked.size, total].map((number) => number.toLocaleString("en"));
    review.querySelector("#ticked").textContent = `${ticked} of ${all} ticked`;
    review.querySelector(".confirm button").disabled = unticked.size === total;
  };

  const tick = (boxes, erase) => {
    const unticked = spared();
    for (const { value } of boxes) erase ? unticked.delete(value) : unticked.add(value);
    localStorage.setItem(key, JSON.stringify([...unticked]));
    show();
  };

  on("change", "#plan [type=checkbox]", (box) => tick([box], box.checked));
  on("click", "[data-tick-all]", (button) => {
    const boxes = [...button.closest("section").querySelectorAll("[type=checkbox]")];
    tick(boxes, !boxes.every((box) => box.checked));
  });
  addEventListener("storage", show);
  addEventListener("pageshow", show);
  show();

  onSubmit("confirmation", async () => {
    // What this page shows unticked is spared even if the browser could not store it.
    const unticked = [...review.querySelectorAll("[type=checkbox]:not(:checked)")].map((box) => box.value);
    const exclude = [...new Set([...spared(), ...unticked])];
    const what = `${counted(total - exclude.length, "ticked item")} and all that was derived from them`;
    if (!confirm(`Erase ${what}? This cannot be undone.`)) return;
    const { sources } = await api("POST", `/erasures/${review.dataset.erasure}/confirm?wait=2`, { exclude });
    localStorage.removeItem(key);
    history.replaceState(null, "", location.pathname); // The query may be the name that was just erased.
    const receipt = await fetchPage();
    document.title = receipt.title;
    document.querySelector("main").replaceWith(receipt.querySelector("main"));
    document.querySelector("main").focus();
    document.querySelector("#sources pre").textContent = sources.join("\n");
    document.querySelector("#sources").hidden = !sources.length;
    decorate();
  });
}
