"""Loads real collectors on loopback, with durable commits. The load comes from this same machine.

Run from the project's root: python -m benchmarks.collector
"""

import asyncio
import json
import os
import random
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import uvloop

from benchmarks.services import TOKEN, find_postgresql, run_collector, run_postgresql
from deniable.collector.admin import Admin
from deniable.mechanisms.collection.periods import utc_now

PARAMS = {"k": 128, "h": 2, "m": 16, "p": 0.5, "q": 0.75, "f": 0.5, "hash": "sha256"}
DEFINITION = {"name": "load", "period": "day", "questions": {"q": {"rappor": PARAMS}}}
EMPTY = b"GET /livez HTTP/1.1\r\nHost: x\r\n\r\n"


def prepare_uploads(url: str, batch: int) -> Callable[[], bytes]:
    fingerprint, day = Admin(url, TOKEN).create(DEFINITION)["fingerprint"], str(utc_now().date())

    def make_template() -> bytes:
        answers = [
            {"q": {"cohort": random.randrange(16), "bits": f"{random.getrandbits(128):0128b}"}}
            for _ in range(batch)
        ]
        body = json.dumps(
            {
                "fingerprint": fingerprint,
                "reports": [{"id": "%s", "period": day, "answers": x} for x in answers],
            }
        )
        head = (
            "POST /v1/collections/load/reports HTTP/1.1\r\nHost: x\r\nContent-Length: "
            f"{len(body) + 30 * batch}\r\n\r\n"
        )
        return (head + body).encode()

    templates = [make_template() for _ in range(100)]
    return lambda: random.choice(templates) % tuple(os.urandom(16 * batch).hex(" ", 16).encode().split())


def load(urls: list[str], make_request: Callable[[], bytes], requests: int, connections: int) -> float:
    """Requests a second."""

    async def send(url: str) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", int(url.rpartition(":")[2]))
        for _ in range(requests // connections):
            writer.write(make_request())
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            if b" 200 " not in head[:15] or (body and b'"duplicates": 0, "rejected": []' not in body):
                raise RuntimeError(head + body)
        writer.close()

    async def send_all() -> None:
        await asyncio.gather(*(send(urls[place % len(urls)]) for place in range(connections)))

    start = time.perf_counter()
    uvloop.run(send_all())
    return requests / (time.perf_counter() - start)


def read_memory(process: int) -> float:
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]) * 1024 / 1e6


def measure(name: str, db: str, replicas: int, rounds: int = 1) -> None:
    with ExitStack() as cleanup:
        processes = [cleanup.enter_context(run_collector(db, "--rate", "0")) for _ in range(replicas)]
        urls = [process.url for process in processes]
        one, hundred = prepare_uploads(urls[0], 1), prepare_uploads(urls[0], 100)
        pairs = [(load(urls, lambda: EMPTY, 6400, 128), load(urls, one, 6400, 128)) for _ in range(7)]
        empty, single = map(statistics.median, zip(*pairs, strict=True))
        rates, memory = [], []
        for _ in range(rounds):
            rates.append(100 * load(urls, hundred, 2000, 40))
            memory.append(read_memory(processes[0].pid))
        Admin(urls[0], TOKEN).delete("load")
    growth = f"{memory[0]:.0f} MB" + f", then {memory[-1]:.0f} MB" * (rounds > 1)
    batched = f"{rates[0]:,.0f}" + f", then {rates[-1]:,.0f}" * (rounds > 1)
    print(
        f"| {name} | {empty:,.0f}/s | {single:,.0f}/s ({single / empty:.0%}) | {batched} reports/s | "
        f"{growth} |",
        flush=True,
    )


if __name__ == "__main__":
    print("| Database | Empty endpoint | Single reports | Batches of 100 | Memory |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        measure("SQLite, a million reports", f"{folder}/load.db", 1, rounds=5)
    if find_postgresql():
        with run_postgresql() as url:
            measure("PostgreSQL, one replica", f"{url}/postgres", 1)
            measure("PostgreSQL, two replicas", f"{url}/postgres", 2)
