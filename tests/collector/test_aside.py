"""Analyses and drawings run in other processes, and uploads never wait for them."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from deniable.collector.errors import NotFound, Unavailable
from tests.servers import PAGES, make_report, wait_for


def look(collector, name):
    return os.getpid(), os.nice(0), collector.clock(), collector.find(name).definition.fingerprint


def test_a_worker_sees_the_database_and_the_clock_and_is_replaced_if_it_dies(start, clock):
    (server := start(processes=True)).create(PAGES)

    def run(*call):
        return asyncio.run(server.collector.aside.run(*call))

    worker, niceness, *seen = run(look, server.collector, "pages")
    assert worker != os.getpid() and niceness == min(19, os.nice(0) + 10)
    assert seen == [clock.now, server.fingerprints["pages"]]
    with pytest.raises(NotFound, match="no collection called other"):
        run(look, server.collector, "other")
    with pytest.raises(Unavailable):
        run(os._exit, 1)
    worker = run(os.getpid)
    server.stop()
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)


def draw_when_told(_given, signal):
    wait_for(Path(signal).exists)


def test_uploads_and_health_are_answered_while_sixty_views_of_the_lab_wait(server, monkeypatch, tmp_path):
    monkeypatch.setattr("deniable.web.lab.routes._render_lab", draw_when_told)
    server.create(PAGES)
    with ThreadPoolExecutor(60) as pool:
        views = [
            pool.submit(server.http.get, "/lab", params={"only": str(tmp_path / "drawn")}) for _ in range(60)
        ]
        try:
            wait_for(lambda: server.app.state.lab_aside.waiting == 60)
            assert server.http.get("/healthz").status_code == 200
            assert server.upload([make_report()]).json()["accepted"] == 1
            assert server.get("pages/results").status_code == 200
        finally:
            (tmp_path / "drawn").touch()
    assert {view.result().status_code for view in views} == {200}
