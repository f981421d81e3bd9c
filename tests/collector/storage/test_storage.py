"""What is stored, for how long, and how it is upgraded."""

import json
import re
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import inspect, select, text

from benchmarks.services import TOKEN, run_collector
from deniable import InputError
from deniable.collector.storage import database as databases
from deniable.collector.storage.database import open_database
from deniable.collector.storage.schema import metadata
from deniable.mechanisms.collection.periods import utc_now
from tests.servers import EXAMS, PAGES, Remote, make_report, on_both_databases

ROOT = Path(__file__).parents[3]


def dump(db):
    database = open_database(db)
    with database.reading() as connection:
        rows = {name: connection.execute(select(table)).all() for name, table in metadata.tables.items()}
    database.engine.dispose()
    return rows


def read_files(db):
    return (
        b"" if "://" in db else b"".join(path.read_bytes() for path in Path(db).parent.glob("collector.db*"))
    )


def test_every_sqlite_connection_syncs_and_erases(server):
    with ExitStack() as cleanup:
        for connection in [
            cleanup.enter_context(server.collector.database.engine.connect()) for _ in range(8)
        ]:
            names = ("journal_mode", "synchronous", "secure_delete", "busy_timeout")
            assert [connection.exec_driver_sql(f"PRAGMA {name}").scalar() for name in names] == [
                "wal",
                2,
                1,
                5000,
            ]


@on_both_databases
def test_no_address_browser_time_or_token_is_stored_or_logged(db):
    marks = {
        "User-Agent": "MARK-agent",
        "X-Forwarded-For": "203.0.113.77",
        "Referer": "https://MARK.example/",
        "Cookie": "x=MARK",
    }
    with run_collector(db, "--proxy", "127.0.0.1", token="") as process:
        token, now = process.greeting.split()[-1], utc_now()
        (remote := Remote(process.url, token)).http.headers.update(marks)
        remote.create(PAGES, keep_reports_days=5)
        remote.upload([make_report(str(now.date())) | {"extra": "MARK"}, make_report("MARK"), {"id": "MARK"}])
        for path in (
            "/v1/collections/pages/reports",
            "/v1/collections/MARK/reports",
            "/s/MARK?MARK",
            "/dashboard/sign-in",
        ):
            remote.http.post(path, content=b"{MARK")
        assert remote.http.post("/dashboard/sign-in", data={"token": token}).status_code == 303
        assert remote.describe()["reports"] == 1
        seen = remote.get("pages/export", format="rows").text + remote.http.get("/metrics").text
        seen += read_files(db).decode("latin-1")
        process.terminate()
        log = process.stdout.read()
    seen += repr(dump(db)) + read_files(db).decode("latin-1")
    for mark in ("MARK", "203.0.113", "127.0.0.1", token, now.strftime("%H:%M:"), str(now.timestamp())[:8]):
        assert mark not in seen
    assert log.startswith("The dashboard is at") and log.count("\n") == 1


@on_both_databases
def test_the_tables_are_those_that_the_docs_show_and_the_code_expects(server):
    shown = re.findall(
        r"^\| `(\w+)` \| `([\w, ]+)` \|", (ROOT / "docs/deployment.md").read_text(), re.MULTILINE
    )
    with server.collector.database.reading() as connection:
        found = {
            name: ", ".join(x["name"] for x in inspect(connection).get_columns(name))
            for name in inspect(connection).get_table_names()
        }
        assert (
            compare_metadata(MigrationContext.configure(connection, opts={"compare_type": False}), metadata)
            == []
        )
    assert found == dict(shown)


@on_both_databases
def test_exports_do_not_show_the_order_of_arrival(server):
    reports = [
        make_report("once", cheated=cheated, year=year)
        for cheated in ("yes", "no", None)
        for year in ("First", "=Second")
    ]
    for name, order in (("one", reports), ("two", reports[::-1])):
        server.create(EXAMS, name=name)
        for report in order:
            server.upload([report], name)
    assert server.get("one/export").text == server.get("two/export").text
    assert len(server.get("one/export").text.splitlines()) == 7


@on_both_databases
def test_expired_data_goes_and_a_replay_is_refused_even_if_the_clock_goes_back(server, clock, db):
    server.create(PAGES, keep_reports_days=3)
    old, new = make_report("2026-12-29"), make_report()
    server.upload([old, new])
    clock.advance(2)
    server.collector.keep_house()
    assert [row.period for row in dump(db)["kept_rows"]] == ["2026-12-31"]
    assert "past their retention" in server.get("pages/export", format="reports", period="2026-12-29").text
    clock.advance(11)
    server.collector.keep_house()
    assert ([row.id for row in dump(db)["report_ids"]], dump(db)["kept_rows"]) == ([new["id"]], [])
    clock.advance(-13)
    assert server.upload([old, new]).json() == {
        "accepted": 0,
        "duplicates": 1,
        "rejected": [{"id": old["id"], "reason": "expired_period"}],
    }
    assert server.describe()["periods"] == {"2026-12-29": 1, "2026-12-31": 1}


@on_both_databases
def test_closing_stops_reports_and_starts_a_surveys_retention(start, clock, db):
    first, second = start(), start()
    for replica in (first, second):
        replica.create(EXAMS)
        replica.upload([make_report("once", cheated="yes")], "exams")
    clock.advance(400)
    first.http.post("/v1/collections/exams/close")
    assert (
        second.upload([make_report("once", cheated="yes")], "exams").json()["rejected"][0]["reason"]
        == "closed"
    )
    for days, rows in ((7, 2), (1, 0)):
        clock.advance(days)
        first.collector.keep_house()
        assert (len(dump(db)["kept_rows"]), dump(db)["report_ids"]) == (rows, [])
    assert first.get("exams/results").json()["questions"]["cheated"]["n"] == 2


@on_both_databases
def test_deleting_leaves_no_remnant(server, db, monkeypatch):
    monkeypatch.setattr("deniable.collector.storage.retention.ROWS_A_STEP", 200)
    server.create(EXAMS, questions={"q": {"design": "direct", "categories": ["MARKED", "other"]}})
    server.create(PAGES)
    reports = [make_report("once", q="MARKED") for _ in range(500)]
    server.upload(reports, "exams")
    server.upload([make_report()])
    assert b"MARKED" in read_files(db) or "://" in db
    assert server.http.delete("/v1/collections/exams").status_code == 200
    left = read_files(db).decode("latin-1") + repr(dump(db))
    assert "MARKED" not in left and reports[0]["id"] not in left
    assert (server.upload(reports, "exams").status_code, server.describe()["reports"]) == (404, 1)


def test_a_database_of_format_1_opens_whole(db, start):
    with closing(sqlite3.connect(db)) as connection:
        connection.executescript((ROOT / "tests/vectors/collector-1.sql").read_text())
    server = start()
    for route, expected in json.loads((ROOT / "tests/vectors/collector-1.json").read_text()).items():
        assert server.http.get(route).text == expected


@on_both_databases
def test_replicas_can_start_at_once(db):
    with ThreadPoolExecutor(2) as pool, ExitStack() as cleanup:
        processes = list(pool.map(lambda _: cleanup.enter_context(run_collector(db, token="")), range(2)))
        (token,) = [process.greeting.split()[-1] for process in processes if process.greeting]
        assert [Remote(process.url, token).create(PAGES).status_code for process in processes] == [201, 200]


@on_both_databases
def test_an_interrupted_migration_can_be_rerun_and_a_newer_schema_is_refused(db, tmp_path, monkeypatch):
    open_database(db).engine.dispose()
    shutil.copytree(databases.MIGRATIONS, later := tmp_path / "migrations")
    step = (
        "from alembic import op\nrevision, down_revision = 'next', '0001'\ndef upgrade():\n    "
        "op.execute('CREATE TABLE more (x int)')\n"
    )
    with monkeypatch.context() as patch:
        patch.setattr(databases, "MIGRATIONS", later)
        (later / "versions/next.py").write_text(step + "    raise KeyboardInterrupt\n")
        with pytest.raises(KeyboardInterrupt):
            open_database(db)
        (later / "versions/next.py").write_text(step)
        with (database := open_database(db)).reading() as connection:
            assert connection.scalar(text("SELECT count(*) FROM more")) == 0
        database.engine.dispose()
    before = read_files(db)
    with pytest.raises(InputError, match="schema 'next'"):
        open_database(db)
    assert read_files(db) == before


def test_another_programs_database_and_a_weak_token_are_refused(cli, db, monkeypatch):
    with closing(sqlite3.connect(db)) as connection:
        connection.execute("CREATE TABLE theirs (x)")
    assert "another program" in cli("serve", "--db", db, "--port", 0).refusal
    monkeypatch.setenv("DENIABLE_ADMIN_TOKEN", TOKEN[:5])
    assert "at least 16" in cli("serve", "--db", db, "--port", 0).refusal
