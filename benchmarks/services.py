"""A real PostgreSQL and real collector processes on loopback, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

TOKEN = "a-token-for-tests-only"


def find_postgresql() -> Path | None:
    """The folder of its programs, which Debian keeps off the path."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found else None


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def run_postgresql() -> Iterator[str]:
    """The URL of a new server, to which a database's name can be added."""
    programs, port, user = find_postgresql(), find_free_port(), "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:

        def run(program: str, *arguments: str) -> None:
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        run("initdb", "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-sync")
        run("pg_ctl", "start", "-w", "-l", f"{folder}/log", "-o", f"-p {port} -k {folder} -h 127.0.0.1")
        try:
            yield f"postgresql://tester@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


@contextmanager
def run_collector(db: str, *flags: str, port: int = 0, token: str = TOKEN) -> Iterator[subprocess.Popen]:
    """`deniable serve`. The process has its address as `url`, and what it has printed as `greeting`."""
    command = [sys.executable, "-m", "deniable", "serve", "--db", db, "--port", str(port), *flags]
    environment = {**os.environ, "DENIABLE_ADMIN_TOKEN": token}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            process.greeting = ""
            while not (line := process.stdout.readline()).startswith("Serving on"):
                if not line:
                    raise RuntimeError(process.greeting)
                process.greeting += line
            process.url = line.split()[-1]
            yield process
        finally:
            process.terminate()
