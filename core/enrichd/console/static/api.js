// Calls to the REST API, and telling the user how they went.

// The catalog takes the login cookie for a change only with this header, which another site cannot add.
export const SAME_SITE = { "X-Requested-With": "console" };
export const UNREACHABLE = "The catalog cannot be reached. Check that it is running, and try again.";

export const fileUrl = (path) => `/files${path.split("/").map(encodeURIComponent).join("/")}`;
export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** Users' text is only ever put on the page as text, through this or `textContent`. */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function explain(status, body) {
  if (status === 401) return "You are logged out. Reload the page to log in again.";
  try {
    return JSON.parse(body).detail ?? `The catalog answered ${status}.`;
  } catch {
    return `The server answered ${status}. Try again, or see its log.`;
  }
}

/** A Blob is sent as it is, and any other body as JSON. */
export async function api(method, url, body, headers = {}) {
  // A browser resolves these before it sends, so the request would reach another route.
  if (/\/\.\.?(\/|$)/.test(url.split("?")[0]))
    throw new Error("A browser cannot send the names “.” and “..”.");
  const raw = body === undefined || body instanceof Blob;
  const response = await fetch(url, {
    method,
    headers: { ...SAME_SITE, ...(raw ? {} : { "Content-Type": "application/json" }), ...headers },
    body: raw ? body : JSON.stringify(body),
  }).catch(() => Promise.reject(new Error(UNREACHABLE)));
  const text = await response.text();
  if (!response.ok) throw new Error(explain(response.status, text));
  return text ? JSON.parse(text) : null;
}

let fading;

export function say(message, isError = false) {
  const notice = document.getElementById("notice");
  notice.textContent = message;
  notice.classList.toggle("bad", isError);
  clearTimeout(fading);
  fading = setTimeout(() => (notice.textContent = ""), isError ? 15000 : 4000);
}

/** Runs what a control asks for, once at a time, and shows any error where the user is looking. */
export async function attempt(control, action) {
  if (control.ariaBusy === "true") return;
  control.ariaBusy = "true";
  try {
    await action();
  } catch (error) {
    const inDialog = control.closest("dialog[open]")?.querySelector("[role=alert]");
    if (inDialog) inDialog.textContent = error.message;
    else say(error.message, true);
  } finally {
    control.ariaBusy = null;
  }
}

/** Listens on the document, so that it also serves elements that arrive later. */
export function on(type, selector, listener) {
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) listener(target, event);
  });
}

export function onSubmit(name, action) {
  on("submit", `[data-form=${name}]`, (form, event) => {
    event.preventDefault();
    attempt(form, () => action(form, Object.fromEntries(new FormData(form))));
  });
}
