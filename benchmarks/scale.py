"""Measures whole processes on large inputs: their time, and their peak memory.

Run from the project's root: python -m benchmarks.scale
"""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import measure_process

COMMAND = [sys.executable, "-m", "deniable"]
PARAMS = ["--params", "params.csv"]


def show(job: str, *words: object) -> None:
    seconds, megabytes = measure_process([*COMMAND, *words])
    print(f"| {job} | {seconds:.1f} s | {megabytes:,.0f} MB |", flush=True)


def main() -> None:
    print("| Job | Time | Peak memory |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("params.csv").write_text("k,h,m,p,q,f\n128,2,32,0.5,0.75,0.5\n")
        for millions in (10, 100):
            with Path("values.txt").open("w") as file:
                file.writelines(["".join(f"v{i % 100}\n" for i in range(10**5))] * (10 * millions))
            show(
                f"`rappor encode`, {millions} million values to Parquet",
                "rappor",
                "encode",
                "values.txt",
                *PARAMS,
                "-o",
                "r.parquet",
            )
            show(f"`rappor sum`, those {millions} million reports", "rappor", "sum", "r.parquet", *PARAMS)
        for count in (8616, 100_000):
            Path("list.txt").write_text("".join(f"site-{rank}.example\n" for rank in range(count)))
            made = ["--n", 14_000_000, "--values", 3000, "--seed", 0, "--counts-output", "counts.csv"]
            measure_process([*COMMAND, "rappor", "simulate", *PARAMS, "--candidates", "list.txt", *made])
            show(
                f"`rappor decode`, {count:,} candidates",
                "rappor",
                "decode",
                *PARAMS,
                "--counts",
                "counts.csv",
                "--candidates",
                "list.txt",
            )
        show("`demo`", "demo")
        show("`audit`", "audit")


if __name__ == "__main__":
    main()
