import json
import logging
import math
import multiprocessing
import os
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import pytest

from deniable.client import BudgetError, Client, Definition, Encoder, InputError, StateError, limits
from deniable.client.retries import Response, backoff_seconds, choose_action, jitter
from deniable.mechanisms.collection.periods import period_at
from tests.servers import EXAMS, NOISE, PAGES, accept_all, canonical
from tests.statistical import assert_rate

VECTORS = Path(__file__).parents[1] / "vectors"
CLIENTS, RETRIES = (json.loads((VECTORS / f"{name}.json").read_text()) for name in ("clients", "retries"))
# So little noise that a test can read the value off a report. It is wrong once in 10¹² bits.
FAINT = {"p": "1e-13", "q": "0.9999999999999", "f": "1e-13"}
LETTERS = PAGES | {"questions": {"page": {"rappor": FAINT, "values": list("abcd"), "max_values": 2}}}
ANY = {"max_epsilon": math.inf, "max_lifetime_epsilon": math.inf}


@pytest.fixture
def make(tmp_path, scripted, clock, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    return lambda *definitions, folder="state", **options: Client(
        scripted.url, tmp_path / folder, definitions=definitions, clock=clock, **options
    )


def read_letters(reports):
    return "".join("-abcd"[int(report["answers"]["page"]["bits"], 2).bit_length()] for report in reports)


def list_reports(client):
    return [each["report"] for each in client.status().reports]


@pytest.mark.parametrize("case", CLIENTS["collections"], ids=lambda case: case["definition"]["name"])
def test_the_shared_vectors(make, case):
    definition = Definition.from_mapping(case["definition"])
    assert (definition.fingerprint, definition.epsilon_one, definition.epsilon_lifetime) == (
        case["fingerprint"],
        case["epsilon_one"],
        case["epsilon_lifetime"],
    )
    for number, person in enumerate(case["people"]):
        client = make(definition, folder=str(number), secret=bytes(range(32)), **ANY)
        client.record(definition.name, **person["answers"])
        assert list_reports(client)[0]["answers"] == person["sent"]
    for moment in CLIENTS["periods"]:
        assert [
            period_at(kind, datetime.fromisoformat(moment["moment"])).label for kind in ("day", "week")
        ] == [moment["day"], moment["week"]]


def test_the_table_of_retries():
    for case in RETRIES["cases"]:
        assert (
            choose_action(Response(case["status"], case["body"].encode()), RETRIES["ids"]) == case["action"]
        ), case
    assert {failures: backoff_seconds(int(failures)) for failures in RETRIES["backoff_seconds"]} == RETRIES[
        "backoff_seconds"
    ]
    waits = {jitter(60) for _ in range(50)}
    assert len(waits) > 40 and 30 <= min(waits) <= max(waits) <= 60


def test_any_change_to_a_definition_changes_its_fingerprint():
    reordered = {"year": EXAMS["questions"]["year"] | {"categories": ["=Second", "First"]}}
    changes = [
        {},
        {"name": "other"},
        {"keep_reports_days": 0},
        {"title": "T"},
        {"questions": EXAMS["questions"] | reordered},
    ]
    assert len({Definition.from_mapping(EXAMS | change).fingerprint for change in changes}) == len(changes)


@pytest.mark.parametrize(
    "question",
    [
        {"design": "two-coin"},
        {"rappor": {"k": 1, **NOISE, "f": 0}},
        {"rappor": {"k": 1, **NOISE, "p": 0, "q": 1}},
        {"rappor": {"k": 1, **NOISE}, "max_value": 9},
    ],
)
def test_a_repeated_question_needs_both_steps_and_known_keys(question):
    with pytest.raises(InputError):
        Definition.from_mapping(PAGES | {"questions": {"q": question}})


def test_reports_reach_a_real_collector_once_a_period_with_or_without_a_shipped_definition(
    server, tmp_path, clock
):
    server.create(PAGES)
    for folder, shipped in (("ships", [PAGES]), ("fetches", [])):
        client = Client(server.url, tmp_path / folder, definitions=shipped, clock=clock)
        assert [client.record("pages", page=x) for x in "ab"] == [True, False]
        assert client.flush() == (1, 0, 0, ())
        assert not Client(server.url, tmp_path / folder, definitions=shipped, clock=clock).record(
            "pages", page="c"
        )
    assert server.describe()["periods"] == {"2026-12-31": 2}
    assert "delivered" in str(client.status())


def test_recording_and_an_idle_flush_never_touch_the_network(make, scripted):
    client = make(PAGES)
    client.flush()
    client.record("pages", page="a")
    assert not scripted.requests
    client.flush()
    client.flush()
    assert len(scripted.requests) == 1


def test_a_retry_sends_the_same_bytes_and_draws_no_coin(make, scripted, monkeypatch):
    make(PAGES).record("pages", page="a")
    monkeypatch.setattr(Encoder, "encode", None)
    replies = [
        None,
        (200, "<html>portal</html>", {}),
        (404, "", {}),
        (409, "", {}),
        (307, "", {"Location": f"{scripted.url}/elsewhere"}),
    ]
    for reply in replies:
        scripted.reply = lambda *_, reply=reply: reply
        flushed = make(PAGES).flush(force=True)
        assert (flushed.queued, len(flushed.problems)) == (1, 1)
    scripted.reply = accept_all
    assert make(PAGES).flush(force=True).delivered == 1
    assert len(scripted.requests) == 8 and len(set(scripted.requests)) == 1


def test_failures_back_off_and_a_large_batch_is_split(make, scripted, clock):
    client = make(PAGES)
    for _ in range(5):
        clock.advance(1)
        client.record("pages", page="a")
    scripted.reply = lambda *_: (429, "", {"Retry-After": "600"})
    client.flush()
    client.flush()
    assert len(scripted.requests) == 1
    clock.advance(seconds=601)
    scripted.reply = lambda path, body: (413, "", {}) if body.count(b'"id"') > 2 else accept_all(path, body)
    assert client.flush() == (5, 0, 0, ())


def test_flush_keeps_its_deadline_when_the_collector_hangs(make, scripted):
    released = threading.Event()
    scripted.reply = lambda *_: released.wait(60) and None
    (client := make(PAGES)).record("pages", page="a")
    assert client.flush(timeout=0.2).queued == 1  # it has returned, although the reply is still held back
    released.set()


def test_the_outbox_is_bounded_and_old_reports_expire(make, clock, monkeypatch):
    monkeypatch.setattr(limits, "MAX_QUEUED_REPORTS", 3)
    client, taken = make(PAGES), []
    for days in (0, 1, 1, 1, 12):
        clock.advance(days)
        taken.append(client.record("pages", page="a"))
    assert taken == [True, True, True, False, True]
    assert [each["outcome"] for each in client.status().reports] == ["expired", "queued", "queued", "queued"]


def test_a_server_cannot_raise_the_ceilings(make, scripted):
    def offer(path, body):
        name = path.split("/")[3]
        definition = canonical(LETTERS if name == "weak" else PAGES, name=name)
        return (
            accept_all(path, body)
            if body
            else (200, {"definition": definition, "privacy": {"epsilon_one": 0.01}}, {})
        )

    scripted.reply, delivered = offer, []
    for name in ("weak", "a", "b", "c", "d"):
        client = make()  # as after a restart
        client.record(name, page="a")
        delivered.append(client.flush().delivered)
    assert delivered == [0, 1, 1, 0, 0]
    assert client.status().reserved_epsilon == pytest.approx(2 * 4 * 2 * math.log(3))
    with pytest.raises(BudgetError):
        make(PAGES).join("pages")


def test_values_past_the_budget_are_reported_as_no_value(make, clock):
    for value in "ab?cadb":
        make(LETTERS, **ANY).record("pages", page=value)
        clock.advance(1)
    assert read_letters(list_reports(make())) == "ab--a-b"


def test_a_set_reports_one_member_steadily_and_events_one_at_random(make, clock):
    members, events, installs = Counter(), Counter(), 240
    for install in range(installs):
        client = make(LETTERS, LETTERS | {"name": "events"}, folder=str(install), **ANY)
        client.record("pages", page={"a", "b", "c"})
        for event in "aabc":
            client.observe("events", page=event)
        assert client.status().reports[-1]["outcome"] == "draft"
        clock.advance(1)
        client.record("pages", page=["c", "b", "a"])
        first, event, second = read_letters(list_reports(client))
        assert first == second
        members[first] += 1
        events[event] += 1
    assert_rate([members[x] for x in "abc"], installs, 1 / 3)
    assert_rate([events[x] for x in "abc"], installs, [1 / 2, 1 / 4, 1 / 4])


def test_an_event_waits_for_its_period_to_end(make, scripted, clock):
    client = make(LETTERS, **ANY)
    for events in ([{}, {"page": "b"}, {}], [{}]):
        for event in events:
            client.observe("pages", **event)
        assert client.flush().delivered == 0
        clock.advance(1)
        assert client.flush().delivered == 1
    assert read_letters(scripted.reports) == "b-"


@pytest.mark.parametrize(
    "value", ["SECRET", "SECRET" * 10**5, None, math.nan, {"SECRET": 1}, ["SECRET"], b"SECRET"], ids=type
)
def test_no_true_value_reaches_a_request_file_log_or_error(make, scripted, tmp_path, caplog, value):
    caplog.set_level(logging.DEBUG)
    client = make(PAGES, LETTERS | {"name": "letters"}, EXAMS, **ANY)
    assert (
        client.record("pages", page=value)
        and client.record("letters", page=value)
        and client.record("unknown", page=value)
    )
    with pytest.raises(InputError) as error:
        client.record("exams", cheated=value or "SECRET")
    scripted.reply = lambda *_: (400, "", {})
    client.flush()
    assert (
        read_letters([report for report in scripted.reports if len(report["answers"]["page"]["bits"]) == 4])
        == "-"
    )
    stored = b"".join(path.read_bytes() for path in (tmp_path / "state").iterdir())
    assert "SECRET" not in f"{scripted.requests}{stored}{caplog.text}{error.value}"


def test_a_direct_question_is_answered_only_if_allowed(make):
    for folder, allowed, sent in (("a", [], set()), ("b", ["exams.year"], {"year"})):
        (client := make(EXAMS, folder=folder, allow_direct=allowed)).record("exams", year="First")
        assert list_reports(client)[0]["answers"].keys() == sent


def test_consent_do_not_track_and_ci_switch_it_off(make, scripted, monkeypatch):
    assert not make(PAGES, require_consent=True).record("pages")
    monkeypatch.setenv("CI", "true")
    assert not make(PAGES, off_in_ci=True).record("pages")
    assert make(PAGES).record("pages")
    monkeypatch.setenv("DO_NOT_TRACK", "1")
    make(PAGES).flush()
    assert "DO_NOT_TRACK" in str(make().status())
    monkeypatch.delenv("DO_NOT_TRACK")
    make().set_consent(False)
    assert not make(EXAMS).record("exams", cheated=True)
    make().set_consent(True)
    make().flush()
    assert not scripted.requests


@pytest.mark.parametrize(
    ("name", "content"),
    [("secret", b"short"), ("secret", bytes(32)), ("secret", None), ("state.json", b"{}")],
)
def test_damaged_state_is_an_error_and_is_not_replaced(make, tmp_path, clock, name, content):
    make(PAGES).record("pages")
    path = tmp_path / "state" / name
    path.write_bytes(content) if content else path.unlink()
    clock.advance(1)
    with pytest.raises(StateError):
        make(PAGES).record("pages")
    assert (path.read_bytes() if path.exists() else None) == content


def test_an_unwritable_folder_does_not_break_the_host(make, tmp_path):
    (tmp_path / "state").write_text("a file")
    assert not make(PAGES).record("pages", page="a")


def test_state_of_format_1_opens_whole(make, tmp_path, scripted):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/state.json").write_bytes(saved := (VECTORS / "client-state-1.json").read_bytes())
    client = make(PAGES, secret=bytes(range(32)), require_consent=True)
    assert not client.record("pages", page="a")
    client.flush()
    assert scripted.reports == [json.loads(saved)["state"]["outbox"][0]["report"]]


SHARP = {
    "name": "sharp",
    "period": "once",
    "questions": {"q": {"rappor": {"k": 256, "h": 1, "m": 4096, "p": 0, "q": 1, "f": 0.9, "hash": "sha256"}}},
}


def race(folder):
    client = Client("http://127.0.0.1:1", folder, definitions=[SHARP])
    with ThreadPoolExecutor(4) as pool:
        return sum(pool.map(lambda _: client.record("sharp", q="a"), range(4)))


def test_racing_first_runs_share_one_secret_and_one_report(make, tmp_path):
    with multiprocessing.get_context("fork").Pool(4) as pool:
        assert sum(pool.map(race, [tmp_path / "state"] * 4)) == 1
    (other := make(SHARP, folder="other", secret=(tmp_path / "state/secret").read_bytes())).record(
        "sharp", q="a"
    )
    (first,), (second,) = list_reports(make()), list_reports(other)
    assert first["answers"] == second["answers"] and first["id"] != second["id"]
    assert not (tmp_path / "other/secret").exists()
    assert (tmp_path / "state/secret").stat().st_mode & 0o777 == 0o600


RECORDER = """
import json, sys
from deniable.client import Client
url, folder, definitions = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
client = Client(url, folder, definitions=definitions, max_lifetime_epsilon=1000)
for definition in definitions:
    client.record(definition["name"], cheated=True)
    print(definition["name"], flush=True)
    client.flush()
"""


def test_a_client_that_is_killed_loses_and_repeats_nothing(server, tmp_path):
    definitions = [EXAMS | {"name": f"c{number}"} for number in range(30)]
    for definition in definitions:
        server.create(definition)
    command, queued = [sys.executable, "-c", RECORDER, server.url, tmp_path, json.dumps(definitions)], set()
    for _ in range(6):
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            while (name := process.stdout.readline().strip()) in queued:
                pass
            time.sleep(os.urandom(1)[0] / 20_000)
            process.kill()
            queued |= {name, *process.stdout.read().split()} - {""}
    Client(server.url, tmp_path).flush(30, force=True)
    counts = {
        each["name"]: each["reports"] for each in server.http.get("/v1/collections").json()["collections"]
    }
    assert {counts[name] for name in queued} == {1} and max(counts.values()) == 1


def test_the_client_loads_only_the_standard_library():
    code = (
        "import sys; before = set(sys.modules); import deniable.client, deniable.client.transport; "
        "print(*set(sys.modules) - before)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"deniable"}


def test_a_held_answer_from_yesterday_leaves_todays_events_open(make, scripted, clock):
    client, other = make(LETTERS, **ANY), canonical(LETTERS, name="other")
    scripted.reply = lambda path, body: accept_all(path, body) if body else (200, {"definition": other}, {})
    client.record("other", page="a")
    clock.advance(1)
    client.observe("pages")
    assert client.flush(10).delivered == 1 and client.observe("pages", page="b")


def test_a_whole_number_is_its_digits_and_another_type_is_logged(make, caplog):
    numbered = PAGES | {"questions": {"page": {"rappor": FAINT, "values": list("1234")}}}
    clients = [make(numbered, folder=str(place), **ANY) for place in range(3)]
    for client, value in zip(clients, (2, 3.0, 3.25), strict=True):
        client.record("pages", page=value)
    assert read_letters(list_reports(client)[0] for client in clients) == "bc-"
    assert caplog.text.count("another type") == 1 and "3.25" not in caplog.text
