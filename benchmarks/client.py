"""What reporting adds to each run of a short-lived command-line tool: `python -m benchmarks.client`.

Each run is a new process that makes a client, records, observes an event and flushes in the background. The
clock starts after `import deniable.client`, so whatever the client imports later counts against it.
"""

import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from deniable.client.background import SENDER_LOCK
from deniable.client.folder import Folder
from deniable.client.outbox import settle
from deniable.client.system import hold_lock

RUNS = 15
STEPS = {"a": "7/8", "b": "11/16"}
TEXT = {"kind": "text", "buckets": {"g": 4, "m": 128, **STEPS}}
DEFINITION = {
    "name": "tool",
    "period": "day",
    "ask": 1,
    "questions": {
        "version": TEXT,
        "python": TEXT,
        "os": {"values": ["linux", "macos", "windows"], "buckets": STEPS},
        "autosave": {"kind": "yes-no", "buckets": STEPS},
        "start_ms": {"bins": [100, 1000], "buckets": STEPS},
        "minutes": {"range": [0, 600], "buckets": STEPS},
        "plugins": TEXT | {"most_members": 8},
        "command": TEXT | {"event": True},
    },
}
TOOL = """
import json, sys, time
start = time.perf_counter()
from deniable.client import Client
imported, cpu = time.perf_counter(), time.process_time()
client = Client(sys.argv[1], sys.argv[2], definitions=[json.loads(sys.argv[3])])
client.record("tool", version="1.2", os="linux", autosave=True, start_ms=80, minutes=5, plugins=["a"])
client.observe("tool", command="build")
client.flush(background=True)
print(imported - start, time.perf_counter() - imported, time.process_time() - cpu)
"""


def run_tool(url: str, folder: Path) -> list[float]:
    """The seconds of the import, of the rest, and of the rest on the processor."""
    command = [sys.executable, "-c", TOOL, url, str(folder), json.dumps(DEFINITION)]
    return [*map(float, subprocess.check_output(command).split())]


def time_one_install(folder: Path) -> dict[str, list[float]]:
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        times = {"A silent collector, the very first run": run_tool(url, folder)}
        with silent.accept()[0]:  # the child is waiting for an answer
            times["A silent collector, while a delivery waits"] = run_tool(url, folder)
    with hold_lock(folder / SENDER_LOCK, 60), Folder(folder).transaction() as state:
        settle(state, [each["report"]["id"] for each in state["outbox"]], "delivered")
        state["history"] *= 50  # as after two months of use
    return times | {"Nothing is due": run_tool(url, folder)}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        # An installed package has its bytecode compiled.
        os.environ.update(PYTHONPYCACHEPREFIX=scratch, PYTHONDONTWRITEBYTECODE="")
        installs = [time_one_install(Path(scratch, str(number))) for number in range(RUNS + 1)][1:]
    start = time.perf_counter()
    for _ in range(RUNS):
        subprocess.run([sys.executable, "-c", "pass"], check=True)
    bare = (time.perf_counter() - start) / RUNS
    print("| Case | Added, median | Of that, processor time | Against starting Python | Target |")
    print("|---|---|---|---|---|")
    for case, target in zip(installs[0], (50, 50, 20), strict=True):
        _, added, cpu = map(statistics.median, zip(*(install[case] for install in installs), strict=True))
        print(
            f"| {case} | {1000 * added:.1f} ms | {1000 * cpu:.1f} ms | {added / bare:.2f} × | {target} ms |"
        )
    importing = statistics.median(install["Nothing is due"][0] for install in installs)
    print(
        f"\nStarting Python takes {1000 * bare:.0f} ms, and importing the client {1000 * importing:.0f} ms."
    )


if __name__ == "__main__":
    main()
