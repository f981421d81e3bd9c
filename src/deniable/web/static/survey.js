// The survey page's first mode, in which the device flips the coins.
// True answers are in inputs that belong to no form, so nothing but this script can send them anywhere.

import { Client, choose, readChance } from "./deniable.js";

const find = (id) => document.getElementById(id);
const { definition, cookie, reportId, practice, words, state } = JSON.parse(find("survey").dataset.settings);
const say = (key, values = {}) => words[key].replace(/\{(\w+)\}/g, (whole, name) => values[name] ?? whole);
const questions = Object.entries(definition.questions);

// The person has chosen to take part, and the page has told them what each question costs.
const client = new Client(location.origin, {
  definitions: [definition],
  allowDirect: questions.map(([name]) => `${definition.name}.${name}`),
  maxEpsilon: Infinity,
  maxLifetimeEpsilon: Infinity,
  obeyDoNotTrack: false,
  storageKey: cookie,
  makeId: () => reportId, // shared with the other mode, so that an answer in each counts once
});

function show(wanted) {
  for (const part of document.querySelectorAll("[data-state]")) part.hidden = part.dataset.state !== wanted;
  document.querySelector(`[data-state="${wanted}"] [tabindex="-1"]`)?.focus();
}

function clearAnswers(part) {
  for (const input of part?.querySelectorAll("input[type=radio], input[type=checkbox]") ?? []) input.checked = false;
}

function setMode(mode) {
  for (const part of document.querySelectorAll("[data-mode]")) {
    part.hidden = part.dataset.mode !== mode;
    if (part.hidden) clearAnswers(part);
  }
}

async function deliver(isFresh) {
  show("sending");
  await client.flush({ timeout: 15, force: true });
  const { outcome } = (await client.status()).reports.at(-1);
  show({ delivered: "thanks", queued: "waiting" }[outcome] ?? "closed");
  if (outcome === "queued") addEventListener("online", () => deliver(isFresh), { once: true });
  if (outcome === "delivered" && isFresh && definition.page?.redirect) location.assign(definition.page.redirect);
}

const hasAnswered = () => document.cookie.split("; ").includes(`${cookie}=done`);

async function submit() {
  const answers = {};
  for (const [name, { categories = ["no", "yes"] }] of questions) {
    const chosen = document.querySelector(`input[name="true-${name}"]:checked`)?.value;
    if (chosen) answers[name] = categories[chosen];
  }
  find("problem").textContent = Object.keys(answers).length ? "" : say("unanswered");
  if (!Object.keys(answers).length) return;
  if (hasAnswered()) return resume();
  find("submit").disabled = true;
  await client.record(definition.name, answers).catch(() => false);
  if (!(await listReports()).length) {
    find("submit").disabled = false;
    find("problem").textContent = say("not_saved");
    return;
  }
  document.cookie = `${cookie}=done; path=/s/${definition.name}; max-age=31536000; samesite=lax`;
  find("device").remove();
  await deliver(true);
}

const listReports = () => (Client.isSupported ? client.status().then(({ reports }) => reports, () => []) : []);

// After a reload, going back, or an answer from another tab.
async function resume() {
  const reports = await listReports();
  if (!reports.length && !hasAnswered()) return;
  find("device")?.remove();
  if (reports.length) await deliver(reports.at(-1).outcome === "queued");
  else show("thanks");
}

function startPractice() {
  let flips = 0, changed = 0;
  find("flip").addEventListener("click", () => {
    const truth = Number((document.querySelector("input[name=practice]:checked") ?? { value: 1 }).value);
    document.querySelector(`input[name=practice][value="${truth}"]`).checked = true;
    const [yes, whole] = readChance(practice[truth]), sent = choose([[whole - yes, whole], [yes, whole]]);
    [flips, changed] = [flips + 1, changed + (sent !== truth)];
    const outcome = say(sent === truth ? "practice_kept" : "practice_changed", { sent: say(sent ? "yes" : "no") });
    find("flipped").textContent = `${outcome} ${say("practice_tally", { changed, flips })}`;
  });
}

find("retry").addEventListener("click", () => deliver(true));
addEventListener("pagehide", () => clearAnswers(find("device")));
addEventListener("pageshow", ({ persisted }) => persisted && resume());
if (state === "open" && Client.isSupported) {
  find("device").append(find("device-questions").content);
  find("without-script")?.remove();
  find("modes")?.removeAttribute("hidden");
  find("modes")?.addEventListener("change", ({ target }) => setMode(target.value));
  setMode(document.querySelector("input[name=mode]:checked")?.value ?? "device");
  find("submit").addEventListener("click", submit);
  if (find("flip")) startPractice();
}
await resume();
document.body.dataset.ready = "";
