// Saves a draft as it is typed, and keeps an open page true. The server draws every part of it.

const POLL_SECONDS = 3;
const TYPING_SECONDS = 0.3;
const RETRY_SECONDS = 3;

const find = (id) => document.getElementById(id);
const sleep = (seconds) => new Promise((resume) => setTimeout(resume, 1000 * seconds));

// Status 0 stands for a request that failed, and 303 for one that was sent on to the sign-in page.
async function fetchPage(url, options) {
  const stop = new AbortController();
  setTimeout(() => stop.abort(), 20_000);
  try {
    const response = await fetch(url, { ...options, redirect: "manual", signal: stop.signal });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    return { status: response.type === "opaqueredirect" ? 303 : response.status, page };
  } catch {
    return { status: 0 };
  }
}

function replaceParts(page) {
  for (const part of document.querySelectorAll("[data-live], [data-shown], [aria-invalid]")) {
    const fresh = page.getElementById(part.id);
    if (!fresh) continue;
    if (part.matches("[data-shown]")) part.hidden = fresh.hidden;
    else if (part.matches("[aria-invalid]")) part.setAttribute("aria-invalid", fresh.hasAttribute("aria-invalid"));
    else if (fresh.innerHTML !== part.innerHTML) part.replaceChildren(...fresh.cloneNode(true).childNodes);
  }
}

// After a sign-out, a closing or a deletion elsewhere, loading the page again says what happened.
async function watch(url) {
  const identify = (page) => page.querySelector("[data-collection]")?.dataset.collection;
  for (;;) {
    await sleep(POLL_SECONDS);
    if (document.hidden) continue;
    const { status, page } = await fetchPage(url);
    if (status === 303 || status === 404 || (status === 200 && identify(page) !== identify(document))) return location.reload();
    find("stale").hidden = status === 200;
    if (status === 200) replaceParts(page);
  }
}

function keepSaved(form) {
  const url = form.getAttribute("action"); // form.action is its buttons
  let isDirty = false;
  let isLeaving = false;
  let saving = null;

  function tell(text, needsButton) {
    find("saving").textContent = text;
    find("save").hidden = !needsButton;
  }

  async function saveOnce() {
    isDirty = false;
    const { status, page } = await fetchPage(url, { method: "POST", body: new URLSearchParams(new FormData(form)) });
    if (status === 200) {
      replaceParts(page);
      history.replaceState(null, "", url);
      if (!isDirty) tell("Saved as a draft.", false);
    } else {
      isDirty = true;
      const renewed = status === 403 && page.querySelector("#draft [name=csrf]"); // signed in anew, in another tab
      if (renewed) form.elements.csrf.value = renewed.value;
      else if (status === 403) tell("Your session has ended. Save, and sign in, to keep your changes.", true);
      else tell("Not saved yet: the collector did not take it. Trying again.", true);
    }
    return status;
  }

  async function saveAll() {
    for (let pause = TYPING_SECONDS; isDirty; ) {
      await sleep(pause);
      if (isLeaving) return;
      pause = (await (saving = saveOnce())) === 200 ? TYPING_SECONDS : RETRY_SECONDS;
      saving = null;
    }
  }

  let loop = null;
  form.addEventListener("input", () => {
    isDirty = true;
    if (find("save").hidden) tell("Saving…", false);
    loop ??= saveAll().then(() => (loop = null));
  });
  // A save that is on its way must arrive first, or it would undo what the button does.
  form.addEventListener("submit", (event) => {
    if (event.defaultPrevented) return;
    isLeaving = true;
    if (!saving) return;
    event.preventDefault();
    saving.then(() => sleep(0)).then(() => event.submitter.click());
  });
  addEventListener("pageshow", () => (isLeaving = false));
  addEventListener("beforeunload", (event) => (isDirty || saving) && !isLeaving && event.preventDefault());
  find("save").hidden = true;
  if (form.matches("[data-unsaved]")) form.dispatchEvent(new Event("input"));
}

for (const button of document.querySelectorAll("[data-confirm]")) {
  button.addEventListener("click", (event) => confirm(button.dataset.confirm) || event.preventDefault());
}
if (find("draft")) keepSaved(find("draft"));
for (const part of document.querySelectorAll("[data-poll]")) watch(part.dataset.poll);
document.body.dataset.ready = "";
