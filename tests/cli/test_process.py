"""A command in a process of its own, with streams that cannot take what it writes."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

COMMAND = [sys.executable, "-m", "deniable"]
ESTIMATE = ["survey", "estimate", "--count", "4/8", "--design", "two-coin"]


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
@pytest.mark.parametrize(
    ("arguments", "text"), [(ESTIMATE, b"epsilon"), (["rappor", "plan", "-h"], b"Usage")]
)
def test_a_narrow_encoding_still_gets_text(encoding, arguments, text):
    done = subprocess.run(
        [*COMMAND, *arguments], env=os.environ | {"PYTHONIOENCODING": encoding}, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert text in done.stdout


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no full device to write to")
@pytest.mark.parametrize(
    "arguments", [ESTIMATE, ["--help"], ["survey", "randomize", "-", "--design", "two-coin"]]
)
def test_a_full_disk_is_one_message(arguments):
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run([*COMMAND, *arguments], input=b"yes\nno\n", stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2
    assert done.stderr.decode().splitlines()[-1] == "Error: the output: No space left on device"
    assert b"Traceback" not in done.stderr


def test_a_request_to_stop_leaves_no_partial_file(tmp_path):
    params = Path(__file__).parents[2] / "examples/params.csv"
    encode = [*COMMAND, "rappor", "encode", "-", "--params", params, "-o", "reports.csv"]
    with subprocess.Popen(encode, cwd=tmp_path, stdin=subprocess.PIPE) as process:
        while not any(tmp_path.iterdir()):
            assert process.poll() is None
            process.stdin.write(b"value\n" * 100_000)
            time.sleep(0.05)
        process.terminate()
        process.communicate()
    assert (process.returncode, list(tmp_path.iterdir())) == (128 + signal.SIGTERM, [])
