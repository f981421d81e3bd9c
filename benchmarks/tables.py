"""Times the survey commands on large files beside the scripts that a user would write instead.

Run from the project's root: python -m benchmarks.tables [ROWS]
"""

import contextlib
import sys
import tempfile

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.timing import measure_in_turns

COMMAND = [sys.executable, "-m", "deniable", "survey"]
READ = "import pandas as pd; t = pd.read_csv('{}'); "
BY_REGION = READ + "print((t.y == 'yes').groupby(t.region).agg(['mean', 'size']))"
BY_DAY = READ + "print((t.y == 'yes').groupby([t.arm, t.day]).agg(['sum', 'size']))"
ESTIMATE = "estimate {} --column y --by region --design two-coin"
LIFT = "lift {} --column y --arm arm --control control --day day --design flip:p=0.05"
JOBS = {
    "`survey estimate --by`, five columns": (ESTIMATE, BY_REGION, "plain.csv"),
    "The same, quoted and with CRLF": (ESTIMATE, BY_REGION, "quoted.csv"),
    "The same, two columns": (ESTIMATE, BY_REGION, "narrow.csv"),
    "`survey lift --day`, five columns": (LIFT, BY_DAY, "plain.csv"),
}


def write_files(rows: int) -> None:
    rng = np.random.default_rng(0)
    levels = {
        "arm": ["control", "video", "banner"],
        "region": ["North", "South", "East", "West", "Centre"],
        "day": [f"2026-03-{day:02}" for day in range(1, 29)],
        "y": ["yes", "no"],
    }
    columns = {name: pa.array(x).take(rng.integers(len(x), size=rows)) for name, x in levels.items()}
    table = pa.table({"id": np.arange(rows), **columns})
    csv.write_csv(table, "plain.csv", csv.WriteOptions(quoting_style="none"))
    csv.write_csv(table.select(["region", "y"]), "narrow.csv", csv.WriteOptions(quoting_style="none"))
    csv.write_csv(table, "quoted.csv", csv.WriteOptions(eol="\r\n"))


def compare(job: str, words: str, script: str, repeats: int) -> None:
    commands = [*COMMAND, *words.split()], [sys.executable, "-c", script]
    (ours, memory), (theirs, their_memory) = measure_in_turns(commands, repeats)
    cells = f"{ours:.2f} s, {memory:.0f} MB | {theirs:.2f} s, {their_memory:.0f} MB | {ours / theirs:.2f}×"
    print(f"| {job} | {cells} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_files(int(sys.argv[1]) if sys.argv[1:] else 5_000_000)
        print("| Command | deniable | Script | Ratio of times |\n" + "|---" * 4 + "|")
        for name, (words, script, file) in JOBS.items():
            compare(name, words.format(file), script.format(file), 3)
        words = "estimate --count 380/1000 --design two-coin"
        compare(
            "`survey estimate --count`, beside importing NumPy and SciPy",
            words,
            "import numpy, scipy.special",
            9,
        )
