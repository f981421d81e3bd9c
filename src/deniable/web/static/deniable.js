// Randomizes answers in the browser and delivers them to a deniable collector. No dependencies.
// It keeps the promises of the Python client, by the same rules: docs/clients.md has both.

export class InputError extends Error {}
export class BudgetError extends Error {}
export class StateError extends Error {}

export const LIMITS = Object.freeze({
  queuedReports: 500, queuedBytes: 4 << 20, onceExpiryDays: 90, historyReports: 50, rememberedPeriods: 32,
  held: 100, batchReports: 100, batchBytes: 512 << 10, responseBytes: 4 << 20, valueBytes: 65536,
  quickRetrySeconds: [0.05, 0.2], freeFailures: 2, firstBackoffSeconds: 30, maxBackoffSeconds: 3600,
  lateDays: 14, lockSeconds: 5,
});
const STATE_VERSION = 1;
const DAY = 86400000;
const NAME = /^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$/;

// Bytes. A set of bits is a BigInt, whose lowest bit is bit 0.

const utf8 = (text) => new TextEncoder().encode(text);
const toHex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
const fromLittleEndian = (bytes) => BigInt("0x0" + toHex(Uint8Array.from(bytes).reverse()));
const toLittleEndian = (bits, width) => Uint8Array.from({ length: (width + 7) >> 3 }, (_, i) => Number((bits >> BigInt(8 * i)) & 255n));
const word = (number) => [24, 16, 8, 0].map((shift) => (number >>> shift) & 255);
const allBits = (width) => (1n << BigInt(width)) - 1n;
const sha256 = async (bytes) => new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));

// Exact coins. All fresh noise enters through randomBytes. A fraction is [numerator, denominator].

const randomBytes = (count) => crypto.getRandomValues(new Uint8Array(count));
const randomBits = (width) => fromLittleEndian(randomBytes((width + 7) >> 3)) & allBits(width);

function uniformBelow(bound) {
  for (;;) {
    const draw = randomBits(bound > 1n ? (bound - 1n).toString(2).length : 0);
    if (draw < bound) return draw;
  }
}

const gcd = (a, b) => (b ? gcd(b, a % b) : a);

function toCommonParts(chances) {
  const whole = chances.reduce((common, [, d]) => (common / gcd(common, d)) * d, 1n);
  return [chances.map(([n, d]) => n * (whole / d)), whole];
}

export function choose(chances) {
  const [parts, whole] = toCommonParts(chances);
  let draw = uniformBelow(whole);
  return parts.findIndex((part) => (draw -= part) < 0n);
}

// Each bit owns a uniform number, read a binary digit at a time, and is 1 if that is below the chance.
async function biasedBits([remainder, denominator], width, nextPlane = randomBits) {
  let ones = 0n, undecided = allBits(width);
  if (remainder === denominator) return undecided;
  while (undecided && remainder) {
    const digit = 2n * remainder >= denominator, plane = await nextPlane(width);
    remainder = (2n * remainder) % denominator;
    if (digit) ones |= undecided & ~plane;
    undecided &= digit ? plane : ~plane;
  }
  return ones;
}

// What the secret fixes for ever. docs/formats.md specifies these bytes.

async function deriveBlock(secret, purpose, fingerprint, question, data = [], counter = 0) {
  const key = await crypto.subtle.importKey("raw", secret, { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  const parts = [utf8(`deniable/1/${purpose}`), utf8(fingerprint), utf8(question), data];
  const message = Uint8Array.from([...parts.flatMap((part) => [...word(part.length), ...part]), ...word(counter)]);
  return new Uint8Array(await crypto.subtle.sign("HMAC", key, message));
}

const deriveTag = async (...parts) => toHex((await deriveBlock(...parts)).slice(0, 16));

export async function deriveCohort(secret, fingerprint, question, m) {
  return Number(fromLittleEndian((await deriveBlock(secret, "cohort", fingerprint, question)).slice(0, 8)) % BigInt(m));
}

export async function derivePermanentBits(secret, fingerprint, question, bloom, k, [n, d]) {
  let unread = 0n, width = 0, blocks = 0;
  async function nextPlane() {
    for (; width < k; width += 256) {
      const block = await deriveBlock(secret, "permanent", fingerprint, question, toLittleEndian(bloom, k), blocks++);
      unread |= fromLittleEndian(block) << BigInt(width);
    }
    const plane = unread & allBits(k);
    [unread, width] = [unread >> BigInt(k), width - k];
    return plane;
  }
  return bloom ^ (await biasedBits([n, 2n * d], k, nextPlane));
}

// Which bits a value sets. Anything outside the domain sets none, and is an ordinary "no value" report.

const YES_NO = new Map([..."yes y true t 1 1.0".split(" ").map((x) => [x, true]), ..."no n false f 0 0.0".split(" ").map((x) => [x, false])]);
const readYesNo = (value) => (Object(value) === value ? undefined : YES_NO.get(String(value).trim().toLowerCase()));

function encodeValue(value) {
  const isText = typeof value === "string" && value.length <= LIMITS.valueBytes && !/\p{Cs}/u.test(value);
  return isText && utf8(value).length <= LIMITS.valueBytes ? utf8(value) : null;
}

function absorb(state, next) {
  let x = (state ^ next) + 0x9e3779b9;
  x = Math.imul(x ^ (x >>> 16), 0x85ebca6b);
  x = Math.imul(x ^ (x >>> 13), 0xc2b2ae35);
  return (x ^ (x >>> 16)) >>> 0;
}

function locateInTree(data, cohort, { m, max_bytes: most }) {
  let end = Math.min(data.length, most);
  while (end < data.length && (data[end] & 0xc0) === 0x80) end--;
  const body = end < data.length ? [...data.slice(0, end), 0xff] : [...data];
  const message = [body.reduce(absorb, 0) >>> 24, ...body, 0, 0, 0, 0];
  const position = Math.floor((cohort * message.length) / m);
  const state = message.slice(0, position).reduce(absorb, absorb(0, message.length));
  return ((absorb(state, 256 + cohort) >>> 24) + message[position]) % 256;
}

export async function locate({ rappor, values, bins }, value, cohort) {
  if (bins) {
    const isBelow = (edge) => Number(edge.split("/")[0]) / Number(edge.split("/")[1] ?? 1) <= value;
    return typeof value === "number" && !Number.isNaN(value) ? [bins.filter(isBelow).length] : [];
  }
  if (Number.isSafeInteger(value)) value = String(value);
  if (values) return values.includes(value) ? [values.indexOf(value)] : [];
  if (rappor.k === 1) return readYesNo(value) ? [0] : [];
  const data = encodeValue(value);
  if (!data) return [];
  if (rappor.hash === "tree") return [locateInTree(data, cohort, rappor)];
  const digest = new DataView((await sha256(Uint8Array.from([...word(cohort), ...data]))).buffer);
  return Array.from({ length: rappor.h }, (_, i) => digest.getUint32(4 * i) % rappor.k);
}

// Definitions. The client prices each question itself, from the very numbers that it samples with.

function demand(condition, message) {
  if (!condition) throw new InputError(message);
}

const isWhole = (value, least, most) => Number.isInteger(value) && least <= value && value <= most;
const isLabels = (list, most) => Array.isArray(list) && isWhole(list.length, 1, most) && list.every((x) => typeof x === "string");
const roundUp = (loss) => loss * (1 + 1e-13);
const total = (losses) => roundUp(losses.reduce((sum, loss) => sum + loss, 0));

export function readChance(text) {
  demand(typeof text === "string" && /^\d{1,400}(\/[1-9]\d{0,400})?$/.test(text), 'a chance must be a fraction such as "1/4"');
  const [n, d = 1n] = text.split("/").map(BigInt);
  demand(n <= d, "a chance must be at most 1");
  return [n, d];
}

function logRatio(a, b) {
  if (a < b) return logRatio(b, a);
  if (a === b) return 0;
  return b ? roundUp(Math.log1p(Number(((a - b) << 256n) / b + 1n) / 2 ** 256)) : Infinity;
}

function priceRappor(question, isOnce) {
  const { k, h, m, hash, max_bytes: most } = question.rappor, listed = question.values ?? question.bins;
  demand(isWhole(k, 1, 4096) && isWhole(h, 1, 8) && isWhole(m, 1, 65536) && isWhole(question.max_values, 1, 1000), "a RAPPOR number is out of range");
  demand(!listed || (isLabels(listed, 4096) && !(question.values && question.bins) && listed.length + !!question.bins === k), "k does not fit the values");
  demand(listed || k === 1 || hash === "sha256" || (hash === "tree" && k === 256 && isWhole(most, 1, 128)), 'a browser needs hash "sha256" or "tree"');
  const [[p, q], one] = toCommonParts([question.rappor.p, question.rappor.q].map(readChance));
  const [flip, half] = readChance(question.rappor.f), keep = 2n * half - flip, whole = 2n * half * one;
  demand(isOnce || (flip && p - q !== one && q - p !== one), 'one-time RAPPOR needs period "once"');
  const loss = (set, unset, all) => k === 1
    ? Math.max(logRatio(set, unset), logRatio(all - set, all - unset))
    : roundUp(h * logRatio(set * (all - unset), unset * (all - set)));
  const report = loss(keep * q + flip * p, keep * p + flip * q, whole);
  return [report, isOnce ? report : roundUp((question.max_values + 1) * loss(keep, flip, 2n * half))];
}

function priceDesign({ design, table, categories }, isOnce) {
  demand(isOnce, 'a design needs period "once"');
  demand(categories === undefined || isLabels(categories, 256), "the categories are not valid");
  if (design === "direct") return [0, 0];
  demand(isLabels(table?.truths, 256) && isLabels(table.reports, 256) && table.rows?.length === table.truths.length, "a design needs its table");
  const rows = table.rows.map((row) => row.map(readChance));
  for (const [parts, whole] of rows.map(toCommonParts)) {
    demand(parts.length === table.reports.length && parts.reduce((a, b) => a + b) === whole, "a row of chances must add up to 1");
  }
  const loss = Math.max(...table.reports.map((_, report) => {
    const column = rows.map((row) => row[report]).sort(([a, b], [c, d]) => Number(a * d > c * b) - Number(a * d < c * b));
    const [[a, b], [c, d]] = [column[0], column.at(-1)];
    return logRatio(c * b, a * d);
  }));
  return [loss, loss];
}

function toCanonicalJson(value) {
  if (Array.isArray(value)) return `[${value.map(toCanonicalJson)}]`;
  if (Object(value) !== value) return JSON.stringify(value);
  return `{${Object.keys(value).sort().map((key) => `${JSON.stringify(key)}:${toCanonicalJson(value[key])}`)}}`;
}

const computeFingerprint = async (value) => toHex(await sha256(utf8(toCanonicalJson(value))));

// Takes a definition in the canonical form that the collector serves.
export async function readDefinition(given) {
  const source = JSON.parse(JSON.stringify(given ?? null)), { name, period, questions } = source ?? {};
  demand(typeof name === "string" && NAME.test(name) && ["day", "week", "once"].includes(period), "a definition needs a name and a period");
  const entries = Object.entries(questions ?? {});
  demand(isWhole(entries.length, 1, 64) && entries.every(([key, x]) => NAME.test(key) && !x?.rappor !== !x?.design), "its questions are not valid");
  const prices = entries.map(([, x]) => (x.rappor ? priceRappor : priceDesign)(x, period === "once"));
  const [epsilonOne, epsilonLifetime] = [0, 1].map((which) => total(prices.map((price) => price[which])));
  demand(epsilonLifetime < Infinity && epsilonOne < Infinity, "one report could prove an answer");
  return { source, name, period, questions: new Map(entries), epsilonOne, epsilonLifetime, fingerprint: await computeFingerprint(source) };
}

const toDay = (time) => new Date(time).toISOString().slice(0, 10);

export function periodAt(kind, now) {
  if (kind === "once") return { label: "once", expires: toDay(now + LIMITS.onceExpiryDays * DAY) };
  const day = Math.floor(now / DAY);
  if (kind === "day") return { label: toDay(now), expires: toDay((day + 1 + LIMITS.lateDays) * DAY) };
  const monday = day - ((day + 3) % 7), year = new Date((monday + 3) * DAY).getUTCFullYear();
  const week = Math.floor((monday + 3 - Date.UTC(year) / DAY) / 7) + 1;
  return { label: `${year}-W${String(week).padStart(2, "0")}`, expires: toDay((monday + 7 + LIMITS.lateDays) * DAY) };
}

// From true answers to a report's answers. Nothing else looks at a true answer.

async function pickMember(secret, fingerprint, name, members) {
  const texts = members.map((member) => encodeValue(typeof member === "number" ? String(member) : member));
  const tags = await Promise.all(texts.map((data) => data && deriveTag(secret, "member", fingerprint, name, data)));
  return members[tags.indexOf(tags.filter(Boolean).sort()[0])];
}

// Whether these bits may be reported. A free slot holds a tag too, so the record hides how many are taken.
async function claimSlot(slots, secret, definition, name, bloom) {
  const { rappor, values, bins, max_values: most } = definition.questions.get(name), { fingerprint } = definition;
  if (definition.period === "once" || ((values || bins || rappor.k === 1) && rappor.k <= most)) return true;
  const free = await Promise.all(Array.from({ length: most }, (_, i) => deriveTag(secret, "free", fingerprint, name, word(i))));
  if (!Object.hasOwn(slots, name)) slots[name] = [...free];
  const tag = await deriveTag(secret, "used", fingerprint, name, toLittleEndian(bloom, rappor.k));
  if (!bloom || slots[name].includes(tag)) return true;
  const place = free.findIndex((each, i) => slots[name][i] === each);
  if (place >= 0) slots[name][place] = tag;
  return place >= 0;
}

export async function encodeAnswer(secret, definition, name, answer, slots = {}) {
  const question = definition.questions.get(name), { fingerprint } = definition, { k, m } = question.rappor;
  const [p, q, f] = ["p", "q", "f"].map((key) => readChance(question.rappor[key]));
  const cohort = await deriveCohort(secret, fingerprint, name, m);
  const value = Array.isArray(answer) ? await pickMember(secret, fingerprint, name, answer) : answer;
  if (!question.bins && (k > 1 || question.values) && typeof (value ?? "") !== "string" && !Number.isSafeInteger(value)) {
    warn(`${name} takes text or a whole number, so another type is sent as "no value"`);
  }
  const own = (await locate(question, value, cohort)).reduce((bits, bit) => bits | (1n << BigInt(bit)), 0n);
  const bloom = (await claimSlot(slots, secret, definition, name, own)) ? own : 0n;
  const permanent = await derivePermanentBits(secret, fingerprint, name, bloom, k, f);
  const bits = (permanent & (await biasedBits(q, k))) | (~permanent & (await biasedBits(p, k)));
  return { cohort, bits: bits.toString(2).padStart(k, "0") };
}

// Under a definition from the collector, an answer that raised an error would be given away by the missing
// report. So `complain` throws only under one that the page shipped.
function answerDesign({ design, table, categories }, fullName, answer, complain) {
  const truths = design === "direct" ? categories ?? ["no", "yes"] : table.truths;
  let place = truths.indexOf(categories ? answer : { false: "no", true: "yes" }[readYesNo(answer)]);
  if (place < 0) complain(`the answer to ${fullName} must be one of the ${truths.length} that it lists`);
  if (design === "direct") return truths[place];
  if (place < 0) place = Number(uniformBelow(BigInt(truths.length)));
  return table.reports[choose(table.rows[place].map(readChance))];
}

// What a response means. tests/vectors/retries.json holds the table that both clients follow.

const isTemporary = ({ status }) => [0, 408, 429].includes(status) || status >= 500;
const requestedWait = ({ retryAfter }) => (/^\d+$/.test(retryAfter) ? Math.min(Number(retryAfter), LIMITS.maxBackoffSeconds) : 0);
const jitter = (seconds) => seconds * (1 - Number(randomBits(16)) / 2 ** 17);

function readJson({ status, body }) {
  try {
    return (status === 200 && JSON.parse(body)) || {};
  } catch {
    return {};
  }
}

function readReceipt(response, ids) {
  const { accepted, duplicates, rejected } = readJson(response);
  if (!Array.isArray(rejected) || ![accepted, duplicates].every((count) => isWhole(count, 0, ids.length))) return null;
  const refused = new Set(rejected.map((each) => each?.id).filter((id) => ids.includes(id)));
  return refused.size === rejected.length && accepted + duplicates + refused.size === ids.length ? [...refused] : null;
}

export function chooseAction(response, ids) {
  if (readReceipt(response, ids)) return "settle";
  if (response.status === 413 && ids.length > 1) return "split";
  return isTemporary(response) ? "retry" : "keep";
}

export function backoffSeconds(failures) {
  const doublings = failures - LIMITS.freeFailures - 1;
  return doublings < 0 ? 0 : Math.min(LIMITS.firstBackoffSeconds * 2 ** doublings, LIMITS.maxBackoffSeconds);
}

async function exchange(url, body, deadline) {
  try {
    const signal = AbortSignal.timeout(Math.max(Math.ceil(deadline - performance.now()), 1));
    const options = { redirect: "manual", credentials: "omit", referrerPolicy: "no-referrer", cache: "no-store" };
    const reply = await fetch(url, { method: body ? "POST" : "GET", body, signal, ...options });
    if (reply.type === "opaqueredirect") return { status: 302 };
    let text = "";
    for (const reader = reply.body?.pipeThrough(new TextDecoderStream()).getReader(); reader; ) {
      const { done, value } = await reader.read();
      if (done) break;
      if ((text += value).length > LIMITS.responseBytes) return reader.cancel().then(() => ({ status: 0 }));
    }
    return { status: reply.status, body: text, retryAfter: reply.headers.get("Retry-After") };
  } catch {
    return { status: 0 };
  }
}

// The state: one record in IndexedDB, changed under a lock that every tab of the origin shares.

const settled = (request, event = "onsuccess") => new Promise((resolve, reject) => {
  request[event] = () => resolve(request.result);
  request.onerror = request.onabort = () => reject(request.error);
});

function transact(key, change) {
  return navigator.locks.request(`deniable:${key}`, { signal: AbortSignal.timeout(1000 * LIMITS.lockSeconds) }, async () => {
    const opening = indexedDB.open("deniable", 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore("states");
    const database = await settled(opening);
    try {
      const stored = await settled(database.transaction("states").objectStore("states").get(key));
      if (stored !== undefined && (stored?.version !== STATE_VERSION || stored.checksum !== (await computeFingerprint(stored.state)))) {
        throw new StateError("the stored state is damaged, or is of a later version. It was left as it is.");
      }
      const state = stored?.state ?? { consent: null, secret: null, secretCheck: null, memberships: {}, fetched: [], outbox: [], history: [], backoff: [] };
      const before = stored?.checksum ?? (await computeFingerprint(state)), result = await change(state);
      const checksum = await computeFingerprint(state);
      if (checksum !== before) {
        const writing = database.transaction("states", "readwrite", { durability: "strict" });
        writing.objectStore("states").put({ version: STATE_VERSION, checksum, state }, key);
        await settled(writing, "oncomplete");
      }
      return result;
    } finally {
      database.close();
    }
  });
}

const listDrafts = (state) => Object.values(state.memberships).flatMap(({ draft }) => (draft ? [draft.queued] : []));

function enqueue(state, membership, { queued, slots }) {
  state.outbox.push(queued);
  const reported = [...membership.reported, queued.report.period].slice(-LIMITS.rememberedPeriods);
  Object.assign(membership, { reported, slots, draft: null });
}

function settle(state, ids, outcome) {
  for (const { collection, report, direct } of state.outbox.filter(({ report }) => ids.includes(report.id))) {
    const answers = { ...report.answers, ...Object.fromEntries(direct.map((name) => [name, null])) };
    state.history = [...state.history, { collection, outcome, report: { ...report, answers } }].slice(-LIMITS.historyReports);
  }
  state.outbox = state.outbox.filter(({ report }) => !ids.includes(report.id));
}

function closeDraft(state, membership, moment) {
  const { draft } = membership;
  if (draft && draft.queued.report.period !== periodAt(membership.period, moment).label) enqueue(state, membership, draft);
}

function advanceTo(state, now) {
  for (const membership of Object.values(state.memberships)) closeDraft(state, membership, now);
  settle(state, state.outbox.filter(({ expires }) => expires <= toDay(now)).map(({ report }) => report.id), "expired");
}

const warn = (message) => console.warn(`deniable: ${message}`);

export class Client {
  #url; #key; #options; #shipped; #held = new Map();

  // Web Crypto and locks exist only on https pages and on localhost.
  static get isSupported() {
    return Boolean(globalThis.crypto?.subtle && globalThis.navigator?.locks && globalThis.indexedDB);
  }

  constructor(url, options = {}) {
    const usual = {
      definitions: [], maxEpsilon: 2, maxLifetimeEpsilon: 20, secret: null, allowDirect: [], requireConsent: false,
      obeyDoNotTrack: true, storageKey: "default", makeId: () => toHex(randomBytes(16)), clock: Date.now,
    };
    for (const key of Object.keys(options)) demand(Object.hasOwn(usual, key), `there is no option ${key}`);
    const { maxEpsilon, maxLifetimeEpsilon, secret, allowDirect, definitions } = (this.#options = { ...usual, ...options });
    demand(/^https?:\/\/[^\s/?#@]+(\/[^\s?#]*)?$/.test(url), "url must be the collector's address");
    demand([maxEpsilon, maxLifetimeEpsilon].every((x) => typeof x === "number" && x > 0), "the ceilings must be numbers above 0");
    demand(secret === null || (secret instanceof Uint8Array && secret.length >= 16), "secret must be at least 16 random bytes");
    demand(Array.isArray(allowDirect) && Array.isArray(definitions), "allowDirect and definitions must be arrays");
    [this.#url, this.#key] = [url.replace(/\/+$/, ""), this.#options.storageKey];
    this.#shipped = new Map(definitions.map((definition) => [definition.name, definition]));
  }

  // Randomizes this period's answers and queues them, with no request. False if the call does not count.
  record(collection, answers = {}) {
    return this.#take(collection, answers, null);
  }

  // Offers one event. The period sends the one that drew the lowest rank, or else "no value".
  observe(collection, answers = {}) {
    return this.#take(collection, answers, Object.keys(answers).length ? toHex(randomBytes(16)) : "none");
  }

  async setConsent(given) {
    demand(typeof given === "boolean", "consent must be true or false");
    await transact(this.#key, (state) => {
      state.consent = given;
      if (given) return;
      state.outbox = [];
      for (const membership of Object.values(state.memberships)) membership.draft = null;
      this.#held.clear();
    });
  }

  status() {
    return transact(this.#key, (state) => ({
      offBecause: this.#findObjection(state),
      consent: state.consent,
      reservedEpsilon: total(Object.values(state.memberships).map((each) => each.epsilonLifetime)),
      collections: Object.entries(state.memberships).map(([fingerprint, { name, period, epsilonOne, epsilonLifetime }]) => (
        { name, fingerprint, period, epsilonOne, epsilonLifetime })),
      reports: [...state.history, ...[["queued", state.outbox], ["draft", listDrafts(state)]].flatMap(([outcome, list]) => (
        list.map(({ collection, report }) => ({ collection, outcome, report }))))],
    }));
  }

  // Sends what is due within `timeout` seconds. It returns its problems and never throws them.
  async flush({ timeout = 2, force = false } = {}) {
    const run = { deadline: performance.now() + 1000 * timeout, force, result: { delivered: 0, rejected: 0, queued: 0, problems: [] } };
    try {
      if (await transact(this.#key, (state) => this.#findObjection(state))) return run.result;
      for (const name of new Set([...this.#held.values()].map(({ name }) => name))) await this.#releaseHeld(name, run);
      const state = await transact(this.#key, (state) => (advanceTo(state, this.#options.clock()), state));
      run.result.queued = state.outbox.length;
      const due = state.outbox.filter(({ collection }) => this.#isDue(state, collection, run));
      for (const [fingerprint, name] of [...new Map(due.map((x) => [x.fingerprint, x.collection]))].reverse()) {
        await this.#send(name, fingerprint, run);
      }
    } catch (error) {
      run.result.problems.push(error.message);
    }
    return run.result;
  }

  #findObjection({ consent }) {
    if (this.#options.obeyDoNotTrack && (navigator.doNotTrack === "1" || navigator.globalPrivacyControl)) return "the browser asks not to be tracked";
    if (consent === null) return this.#options.requireConsent ? "consent has not been given" : null;
    return consent ? null : "consent was refused";
  }

  async #take(name, given, rank) {
    demand(typeof name === "string" && NAME.test(name), "the collection's name is not valid");
    const answers = new Map(Object.entries(given).map(([key, x]) => [key, x instanceof Set || Array.isArray(x) ? [...x] : x]));
    try {
      if (!Client.isSupported) throw new DOMException("this page has no Web Crypto, locks or IndexedDB");
      return await transact(this.#key, async (state) => {
        if (this.#findObjection(state)) return false;
        const entry = { name, answers, rank, now: this.#options.clock() };
        advanceTo(state, entry.now);
        const source = this.#shipped.get(name) ?? state.fetched.find((each) => each.name === name);
        return source ? this.#enter(state, await readDefinition(source), entry) : this.#hold(entry);
      });
    } catch (error) {
      if (!(error instanceof BudgetError || error instanceof DOMException)) throw error;
      warn(`nothing is recorded for ${name}: ${error.message}`);
      return false;
    }
  }

  // With no definition there is no way to randomize, and a true value may not be stored.
  #hold(entry) {
    const key = `${toDay(entry.now)} ${entry.name}`, rival = this.#held.get(key), isContest = Boolean(entry.rank && rival?.rank);
    if (!rival && this.#held.size >= LIMITS.held) this.#held.delete(this.#held.keys().next().value);
    if (!rival || (isContest && entry.rank < rival.rank)) this.#held.set(key, entry);
    return !rival || isContest;
  }

  async #releaseHeld(name, run) {
    const isKnown = (state) => state.fetched.find((each) => each.name === name), before = await transact(this.#key, (state) => state);
    if (!isKnown(before) && !this.#isDue(before, name, run)) return;
    const response = isKnown(before) ? null : await this.#request(name, undefined, run);
    try {
      await transact(this.#key, async (state) => {
        const definition = await readDefinition(isKnown(state) ?? readJson(response).definition);
        demand(definition.name === name, "the collector sent another collection's definition");
        const entries = [...this.#held].filter(([, entry]) => entry.name === name);
        for (const [key] of entries) this.#held.delete(key);
        if (this.#findObjection(state)) return;
        for (const [, entry] of entries) await this.#enter(state, definition, entry);
        if (!isKnown(state)) state.fetched.push(definition.source);
      });
    } catch (error) {
      await this.#backOff(name, error.message, response ?? {}, run);
    }
  }

  async #loadSecret(state) {
    if (!this.#options.secret && !state.secretCheck) state.secret = [...randomBytes(32)];
    const secret = this.#options.secret ?? Uint8Array.from(state.secret ?? [0]), check = await deriveTag(secret, "check", "", "");
    if ((state.secretCheck ??= check) !== check) throw new StateError("this storageKey was used with another secret");
    return secret;
  }

  #join(state, { name, period, fingerprint, epsilonOne, epsilonLifetime }) {
    const { maxEpsilon, maxLifetimeEpsilon } = this.#options;
    if (epsilonOne > maxEpsilon) throw new BudgetError(`one report costs ε = ${epsilonOne}, above maxEpsilon`);
    state.memberships[fingerprint] ??= { name, period, epsilonOne, epsilonLifetime, reported: [], slots: {}, draft: null };
    const reserved = total(Object.values(state.memberships).map((each) => each.epsilonLifetime));
    if (reserved > maxLifetimeEpsilon) throw new BudgetError(`it would reserve ε = ${reserved}, above maxLifetimeEpsilon`);
    return state.memberships[fingerprint];
  }

  async #enter(state, definition, { answers: truths, rank, now }) {
    const membership = this.#join(state, definition), secret = await this.#loadSecret(state);
    closeDraft(state, membership, now); // its own only: a held entry's moment is past
    const { draft } = membership;
    const { label, expires } = periodAt(definition.period, now);
    const complain = this.#shipped.has(definition.name) ? (message) => demand(false, message) : warn;
    if (rank && label === "once") return complain(`${definition.name} has no period that ends, so use record`) ?? false;
    if (membership.reported.includes(label) || (draft && !rank)) return false;
    if (draft && draft.rank < rank) return true;

    for (const name of truths.keys()) if (!definition.questions.has(name)) complain(`${definition.name} has no question ${name}`);
    const answers = {}, direct = [], slots = structuredClone(membership.slots);
    for (const [name, question] of definition.questions) {
      const truth = truths.get(name), fullName = `${definition.name}.${name}`, isDirect = question.design === "direct";
      if (question.rappor) answers[name] = await encodeAnswer(secret, definition, name, truth, slots);
      else if (isDirect && !this.#options.allowDirect.includes(fullName)) warn(`${fullName} has no noise, so it is left out`);
      else if (truth !== undefined && truth !== null) {
        const answer = answerDesign(question, fullName, truth, complain);
        if (answer !== undefined) answers[name] = answer;
        if (answer !== undefined && isDirect) direct.push(name);
      }
    }
    const report = { id: this.#options.makeId(), period: label, answers };
    const queued = { collection: definition.name, fingerprint: definition.fingerprint, expires, direct, report };
    const waiting = [...state.outbox, ...listDrafts(state), queued];
    if (!draft && (waiting.length > LIMITS.queuedReports || JSON.stringify(waiting).length > LIMITS.queuedBytes)) {
      return warn(`the outbox is full, so nothing is recorded for ${definition.name}`) ?? false;
    }
    if (rank) membership.draft = { rank, queued, slots };
    else enqueue(state, membership, { queued, slots });
    return true;
  }

  #isDue(state, name, { force, deadline }) {
    const wait = force ? 0 : ((state.backoff.find((each) => each.name === name)?.until ?? 0) - this.#options.clock()) / 1000;
    return !(wait > 0 && wait <= LIMITS.maxBackoffSeconds) && performance.now() < deadline;
  }

  #backOff(name, problem, response, run) {
    run.result.problems.push(`${name}: ${problem}`);
    return transact(this.#key, (state) => {
      const failures = (state.backoff.find((each) => each.name === name)?.failures ?? 0) + 1;
      const until = Math.round(this.#options.clock() + 1000 * Math.max(jitter(backoffSeconds(failures)), requestedWait(response)));
      state.backoff = [...state.backoff.filter((each) => each.name !== name), { name, failures, until }];
    });
  }

  async #send(name, fingerprint, run) {
    for (let most = LIMITS.batchReports; performance.now() < run.deadline; ) {
      const waiting = await transact(this.#key, ({ outbox }) => outbox.filter((each) => each.fingerprint === fingerprint));
      let size = 0;
      const reports = waiting.slice(0, most).map(({ report }) => report)
        .filter((report, i) => (size += JSON.stringify(report).length) <= LIMITS.batchBytes || !i);
      if (!reports.length) return;
      const ids = reports.map(({ id }) => id), response = await this.#request(name, JSON.stringify({ fingerprint, reports }), run);
      const action = chooseAction(response, ids);
      if (action === "split") most = ids.length >> 1;
      else if (action !== "settle") return this.#backOff(name, `no receipt (status ${response.status})`, response, run);
      else {
        const refused = readReceipt(response, ids);
        await transact(this.#key, (state) => {
          settle(state, refused, "rejected");
          settle(state, ids, "delivered");
          state.backoff = state.backoff.filter((each) => each.name !== name);
          run.result.queued = state.outbox.length;
        });
        run.result.delivered += ids.length - refused.length;
        run.result.rejected += refused.length;
      }
    }
  }

  async #request(name, body, { deadline }) {
    const url = `${this.#url}/v1/collections/${name}${body ? "/reports" : ""}`;
    let response = await exchange(url, body, deadline);
    for (const pause of LIMITS.quickRetrySeconds) {
      const wait = 1000 * Math.max(jitter(pause), requestedWait(response));
      if (!isTemporary(response) || performance.now() + wait >= deadline) break;
      await new Promise((resume) => setTimeout(resume, wait));
      response = await exchange(url, body, deadline);
    }
    return response;
  }
}
