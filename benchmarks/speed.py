"""Times encoding and summing beside the peers, each pair back to back, and prints the ratios.

Run from the project's root: make bench
"""

import csv
import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import format_rate, measure_process, measure_rate
from deniable import rappor
from deniable.client import Encoder, Params
from deniable.files.rappor.params import format_params

PAPER = Params(128, 2, 16, "0.5", "0.75", "0.5", "sha256")
AWKWARD = Params(128, 2, 16, "1/3", "5/7", "1/3", "sha256")  # no binary fraction is exact
COMMAND = [sys.executable, "-m", "deniable"]


def make_values(count: int) -> pd.Categorical:
    codes = np.random.default_rng(0).integers(100, size=count, dtype=np.int8)
    return pd.Categorical.from_codes(codes, [f"site-{rank}.example" for rank in range(100)])


def time_peers(python: str, job: str) -> tuple[str, float]:
    done = subprocess.run(
        [python, "-W", "ignore", "-m", "benchmarks.peers", job], stdout=subprocess.PIPE, check=True
    )
    return max(json.loads(done.stdout).items(), key=lambda pair: pair[1])


def sum_plainly(path: Path, rows: int) -> None:
    """The baseline: Python's csv module, and a loop over the bits."""
    counts = [[0] * (PAPER.k + 1) for _ in range(PAPER.m)]
    with path.open(newline="") as file:
        for _, cohort, _, _, bits in itertools.islice(csv.reader(file), 1, rows + 1):
            row = counts[int(cohort)]
            row[0] += 1
            for place, bit in enumerate(reversed(bits), 1):
                if bit == "1":
                    row[place] += 1


def show(job: str, ours: float, peer: tuple[str, float], target: int) -> None:
    print(
        f"| {job} | {format_rate(ours)} | {peer[0]}, {format_rate(peer[1])} | {ours / peer[1]:.0f}× | "
        f"{target}× |",
        flush=True,
    )


def main(python: str) -> None:
    print("| Job | deniable | Fastest peer | Ratio | Target |\n" + "|---" * 5 + "|")
    values, peer = make_values(4_000_000), time_peers(python, "encoding")
    for job, params, target in (
        ("Bulk encode, once a client", PAPER, 50),
        ("The same, any fractions", AWKWARD, 20),
    ):
        show(
            job, measure_rate(len(values), lambda params=params: rappor.encode(values, params)), peer, target
        )
    clients, peer = (
        pd.DataFrame({"client": range(100_000), "value": values[:100_000]}),
        time_peers(python, "opendp"),
    )
    show(
        "Bulk encode, a secret a client",
        measure_rate(len(clients), lambda: rappor.encode(clients, PAPER)),
        peer,
        15,
    )
    encoder = Encoder(PAPER, os.urandom(32))
    show("One report", measure_rate(10_000, lambda: [encoder.encode("a") for _ in range(10_000)]), peer, 3)
    reports, peer = rappor.encode(values, PAPER).reports, time_peers(python, "summing")
    show(
        "Sum in memory, by cohort",
        measure_rate(len(reports), lambda: rappor.sum_reports(reports, PAPER)),
        peer,
        15,
    )

    with tempfile.TemporaryDirectory() as folder:
        params, path = Path(folder, "params.csv"), Path(folder, "reports.csv")
        params.write_text(format_params(PAPER))
        rappor.encode(make_values(10**7), PAPER, output=path)
        seconds, _ = measure_process([*COMMAND, "rappor", "sum", path, "--params", params], 3)
        plain = measure_rate(100_000, lambda: sum_plainly(path, 100_000), 3)
        show("`rappor sum`, 10 million CSV rows", 10**7 / seconds, ("a plain `csv` loop", plain), 15)

        # An installed package has its bytecode compiled.
        os.environ["PYTHONPYCACHEPREFIX"], os.environ["PYTHONDONTWRITEBYTECODE"] = folder, ""
        timer = (
            "import time; start = time.perf_counter(); import deniable.client; print(time.perf_counter() - "
            "start)"
        )
        importing = min(float(subprocess.check_output([sys.executable, "-c", timer])) for _ in range(10))
        helping, _ = measure_process([*COMMAND, "--help"], 10)
        print(
            f"\n`deniable --help` takes {helping:.2f} s, and `import deniable.client` "
            f"{1000 * importing:.0f} ms."
        )


if __name__ == "__main__":
    main(sys.argv[1])
