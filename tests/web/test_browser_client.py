"""The browser client in real Chromium, loaded from the collector by a page on another origin."""

import json
import math
import re
from pathlib import Path

import numpy as np
import pytest

from deniable.audit import audit
from deniable.audit.subjects import choose_inputs
from deniable.client import limits
from deniable.mechanisms.rappor.params import Params
from tests.client.test_client import CLIENTS, LETTERS, RETRIES, read_letters
from tests.servers import EXAMS, NOISE, PAGES, accept_all, canonical
from tests.statistical import assert_rate

VECTORS = Path(__file__).parents[1] / "vectors"
LOAD = """async ([source, url]) => {
  Object.assign(window, await import(source), { now: Date.parse("2026-12-31T13:00:00Z") });
  window.make = (definitions = [], options = {}) => new Client(url, { definitions, clock: () => now, ...options });
  window.ANY = { maxEpsilon: Infinity, maxLifetimeEpsilon: Infinity };
  window.fromHex = (text) => Uint8Array.from(text.match(/../g), (pair) => parseInt(pair, 16));
  window.listReports = async (client) => (await client.status()).reports.map(({ report }) => report);
}"""


@pytest.fixture
def page(visit, server, scripted):
    scripted.reply = lambda *_: (
        200,
        "<title>An app</title><link rel=icon href=data:,>",
        {"Content-Type": "text/html"},
    )
    opened = visit(scripted.url)
    opened.evaluate(LOAD, [f"{server.url}/static/deniable.js", scripted.url])
    scripted.reply, scripted.requests = accept_all, []
    return opened


def run(page, body, **values):
    return page.evaluate(
        f"async (text) => {{ const {{ {', '.join(values)} }} = JSON.parse(text); {body} }}",
        json.dumps(values),
    )


def read(name):
    return json.loads((VECTORS / f"{name}.json").read_text())


def test_the_vectors_of_hashes_and_permanent_bits(page):
    cases = [case for case in read("hashing")["cases"] if case["hash"] == "sha256"]
    assert run(
        page, "return Promise.all(cases.map((x) => locate({ rappor: x }, x.value, x.cohort)))", cases=cases
    ) == [x["bits"] for x in cases]
    for vectors in read("tree")["sets"]:
        code = "return Promise.all(cases.map((x) => Promise.all(x.bits.map(async (_, g) => (await locate({ rappor }, x.value, g))[0]))))"
        assert run(page, code, cases=vectors["cases"], rappor=vectors["params"]) == [
            x["bits"] for x in vectors["cases"]
        ]
    code = """return Promise.all(cases.map(async ({ secret, fingerprint, question, k, m, f, bloom }) => [
      await deriveCohort(fromHex(secret), fingerprint, question, m),
      (await derivePermanentBits(fromHex(secret), fingerprint, question, BigInt("0b" + bloom), k, readChance(f))).toString(2).padStart(k, "0")]))"""
    cases = read("permanent")["cases"]
    assert run(page, code, cases=cases) == [[x["cohort"], x["permanent"]] for x in cases]


def test_the_shared_vectors(page):
    for case in CLIENTS["collections"]:
        found = run(page, "return readDefinition(definition)", definition=case["definition"])
        assert found["fingerprint"] == case["fingerprint"]
        for ours, theirs in (("epsilonOne", "epsilon_one"), ("epsilonLifetime", "epsilon_lifetime")):
            assert case[theirs] <= found[ours] <= case[theirs] * (1 + 1e-11)
        for number, person in enumerate(case["people"]):
            code = """const client = make([definition], { ...ANY, storageKey, secret: Uint8Array.from(Array(32).keys()) });
              await client.record(definition.name, answers); return listReports(client)"""
            assert (
                run(
                    page,
                    code,
                    definition=case["definition"],
                    answers=person["answers"],
                    storageKey=str(number),
                )[0]["answers"]
                == person["sent"]
            )
    code = "return periods.map(({ moment }) => ({ moment, day: periodAt('day', Date.parse(moment)).label, week: periodAt('week', Date.parse(moment)).label }))"
    assert run(page, code, periods=CLIENTS["periods"]) == CLIENTS["periods"]


def test_the_table_of_retries_and_the_limits(page):
    assert run(
        page, "return cases.map((x) => chooseAction(x, ids))", cases=RETRIES["cases"], ids=RETRIES["ids"]
    ) == [x["action"] for x in RETRIES["cases"]]
    assert run(
        page, "return Object.keys(waits).map((n) => backoffSeconds(+n))", waits=RETRIES["backoff_seconds"]
    ) == list(RETRIES["backoff_seconds"].values())
    theirs = {name.removeprefix("MAX_"): value for name, value in vars(limits).items()}
    ours = {
        re.sub("([A-Z])", r"_\1", name).upper().removeprefix("MAX_"): value
        for name, value in page.evaluate("LIMITS").items()
    }
    assert ours.keys() - theirs.keys() == {"VALUE_BYTES", "LATE_DAYS"}
    assert all(np.array_equal(ours[name], theirs[name]) for name in ours.keys() & theirs.keys())


@pytest.mark.parametrize("k", [1, 7, 8, 9, 31, 32, 33, 64, 65, 4096])
def test_every_bit_is_noised_at_its_rate(page, k):
    definition = canonical(
        PAGES,
        questions={
            "page": {"rappor": {"p": "1/5", "q": "7/10", "f": "1/4"}, "values": [*map(str, range(k))]}
        },
    )
    code = """const read = await readDefinition(definition), bits = [];
      for (let i = 0; i < runs; i++) bits.push((await encodeAnswer(crypto.getRandomValues(new Uint8Array(32)), read, "page", value)).bits);
      return bits"""
    runs, unset, set_ = 500 if k < 4096 else 100, 21 / 80, 51 / 80
    for value, rates in ((None, [unset] * k), (str(k - 1), [set_] + [unset] * (k - 1))):
        bits = np.array(
            [[*text] for text in run(page, code, definition=definition, value=value, runs=runs)], int
        )
        assert_rate(bits.sum(axis=0), runs, rates)
        if k > 1:
            assert_rate((bits[:, 1:] & bits[:, :-1]).sum(axis=0), runs, np.multiply(rates[1:], rates[:-1]))


def test_choices_are_exact_and_a_failed_source_makes_no_report(page):
    code = """const real = crypto.getRandomValues.bind(crypto), counts = [0, 0, 0];
      let next = 0;
      crypto.getRandomValues = (bytes) => bytes.fill(next++);
      for (let i = 0; i < 192; i++) counts[choose(["1/6", "1/2", "1/3"].map(readChance))]++;
      crypto.getRandomValues = () => { throw new Error("no randomness"); };
      const failure = await make([definition]).record("pages", { page: "a" }).catch((error) => error.message);
      crypto.getRandomValues = real;
      return [counts, failure, await listReports(make())]"""
    assert run(page, code, definition=canonical(PAGES)) == [[32, 96, 64], "no randomness", []]


def test_it_reports_to_a_collector_on_another_origin_once_a_period(page, server):
    server.create(PAGES)
    code = """const client = new Client(url, { clock: () => now });
      await client.record("pages", { page: "a" });
      return [await client.flush(), await client.record("pages", { page: "b" })]"""
    assert run(page, code, url=server.url) == [
        {"delivered": 1, "rejected": 0, "queued": 0, "problems": []},
        False,
    ]
    assert server.describe()["reports"] == 1


def test_racing_tabs_make_one_report_and_a_retry_sends_the_same_bytes(page, server, scripted):
    race = (
        "return Promise.all([1, 2, 3, 4].map(() => make([definition]).record('pages', { page: 'SECRET' })))"
    )
    assert sum(run(page, race, definition=canonical(PAGES))) == 1
    for reply in (
        None,
        (200, "<html>portal</html>", {}),
        (404, "", {}),
        (307, "", {"Location": "/elsewhere"}),
    ):
        scripted.reply = lambda *_, reply=reply: reply
        assert run(page, "return make().flush({ force: true })")["queued"] == 1
    scripted.reply = accept_all
    assert run(page, "return make().flush({ force: true })")["delivered"] == 1
    assert len(set(scripted.requests)) == 1
    stored = json.dumps(page.context.storage_state(indexed_db=True))
    assert scripted.reports[0]["id"] in stored and "SECRET" not in f"{stored}{scripted.requests}"


def test_a_server_cannot_raise_the_ceilings_or_slip_in_a_direct_question(page, scripted):
    honest = canonical(EXAMS)["questions"]["cheated"]
    offers = {
        "weak": canonical(LETTERS, name="weak"),
        "table": canonical(EXAMS, name="table")
        | {"questions": {"page": honest | {"table": honest["table"] | {"rows": [["1", "0"], ["0", "1"]]}}}},
        "again": canonical(PAGES, name="again")
        | {"questions": {"page": {"rappor": {"k": 1, "h": 1, "m": 1, **NOISE, "f": "0"}, "max_values": 1}}},
        "direct": canonical(
            EXAMS, name="direct", questions={"page": {"design": "direct", "categories": ["a", "b"]}}
        ),
    } | {name: canonical(PAGES, name=name) for name in "abc"}
    scripted.reply = lambda path, body: (
        accept_all(path, body) if body else (200, {"definition": offers[path.split("/")[3]]}, {})
    )
    code = "const client = make(); await client.record(name, { page: 'a' }); return (await client.flush()).delivered"
    assert [run(page, code, name=name) for name in offers] == [0, 0, 0, 1, 1, 1, 0]
    assert scripted.reports[0]["answers"] == {}
    assert run(page, "return make().status()")["reservedEpsilon"] == pytest.approx(16 * math.log(3))


def test_the_budget_of_values_events_and_splitting(page, scripted):
    scripted.reply = lambda path, body: (413, "", {}) if body.count(b'"id"') > 2 else accept_all(path, body)
    code = """const client = make([definition], ANY);
      for (const page of ["a", "b", NaN, "c", "a"]) { await client.record("pages", { page }); now += 86400000; }
      for (const event of [{}, { page: "b" }, {}]) await client.observe("pages", event);
      const before = await client.flush();
      now += 86400000;
      return [before.delivered, (await client.flush()).delivered]"""
    assert run(page, code, definition=canonical(LETTERS)) == [5, 1]
    assert read_letters(run(page, "return listReports(make())")) == "ab--ab"


def test_consent_and_damaged_state(page):
    code = """const record = (options) => make([definition], options).record("pages", {}), seen = [await record({ requireConsent: true })];
      await make().setConsent(false);
      seen.push(await record());
      await make().setConsent(true);
      seen.push(await record());
      now += 86400000;
      seen.push(await record({ secret: new Uint8Array(32) }).catch((error) => error instanceof StateError));
      const database = await new Promise((done) => (indexedDB.open("deniable").onsuccess = ({ target }) => done(target.result)));
      database.transaction("states", "readwrite").objectStore("states").put({ version: 1, state: {} }, "default");
      return [...seen, await record().catch((error) => error instanceof StateError)]"""
    assert run(page, code, definition=canonical(PAGES)) == [False, False, True, True, True]


def test_the_audit_finds_the_claimed_loss_and_no_more(page, tmp_path):
    params = Params(9, 1, 2, "1/5", "7/10", "1/4", "sha256")
    definition = canonical(PAGES, questions={"page": {"rappor": params.canonical()}})
    code = """const read = await readDefinition(definition), rows = ["cohort,irr"];
      for (let i = 0; i < 8000; i++) {
        const { cohort, bits } = await encodeAnswer(crypto.getRandomValues(new Uint8Array(32)), read, "page", value);
        rows.push(`${cohort},${bits}`);
      }
      return rows.join("\\n")"""
    for value in choose_inputs(params):
        (tmp_path / value).write_text(run(page, code, definition=definition, value=value))
    result = audit(reports=sorted(tmp_path / value for value in choose_inputs(params)), params=params)
    assert not result.broken
    assert result.checks[2].lower_bound > 0.6 * params.epsilon_one


def test_a_held_answer_from_yesterday_leaves_todays_events_open(page, scripted):
    other = canonical(LETTERS, name="other")
    scripted.reply = lambda path, body: accept_all(path, body) if body else (200, {"definition": other}, {})
    steps = """const client = make([shipped], ANY); await client.record("other", { page: "a" }); now += 86400000;
      await client.observe("pages"); return [(await client.flush({ timeout: 10 })).delivered, await client.observe("pages", { page: "b" })]"""
    assert run(page, steps, shipped=canonical(LETTERS)) == [1, True]


def test_a_whole_number_is_its_digits(page):
    steps = "return Promise.all([2, 2.5].map((value) => locate({ rappor: { k: 2 }, values: ['1', '2'] }, value, 0)))"
    assert run(page, steps) == [[1], []]
