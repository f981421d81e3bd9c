"""The RAPPOR commands and functions, the audit, the demo and the example files."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from deniable import rappor
from deniable.files.rappor.maps import format_map
from deniable.rappor.simulation.populations import shape_shares

CEILINGS = "--epsilon-one 2 --epsilon-infinity 4.4"


def write_lines(file: str, lines: list[str]) -> None:
    Path(file).write_text("\n".join(lines) + "\n")


def list_jobs(times: int) -> Iterator[tuple[str, str | Callable[[], object]]]:
    rng, clients, rows = np.random.default_rng(0), 1_000_000 * times, 50_000 * times
    ceilings = {"clients": 10**6, "epsilon_one": 2, "epsilon_infinity": 4.4}
    params = rappor.plan(candidates=1000, output="params.csv", **ceilings).params
    tree = rappor.plan(discover=True, output="tree.csv", **ceilings).params
    names = [f"value-{rank}" for rank in range(1, 10_000 * times + 1)]
    values = np.array(names[:1000], object)[rng.choice(1000, clients, p=shape_shares("zipf", 1000))]
    write_lines("values.txt", values.tolist())
    write_lines("long.txt", names)
    write_lines("short.txt", names[: 200 * times])
    pd.DataFrame({"client": range(rows), "value": values[:rows]}).to_csv("clients.csv", index=False)
    Path("map.csv").write_text(format_map(rappor.map_candidates(names, params)))
    reports = rappor.encode(values, params)
    rappor.encode(values, params, output="reports.parquet")
    for file, given in (("reports.csv", values[:rows]), ("a.csv", ["a"] * rows), ("b.csv", ["b"] * rows)):
        rappor.encode(given, params, output=file)
    rappor.simulate(tree, clients, values=1000, seed=0, counts_output="spelt.csv")
    days = [f"day-{day}.csv" for day in range(28 * times)]
    for seed, day in enumerate(days):
        rappor.simulate(params, 10**6, values=200, seed=seed, counts_output=day)
    first, second = (rappor.encode(values[:rows], params).tidy() for _ in range(2))
    pairs = {"a": first.irr, "a_cohort": first.cohort, "b": second.irr, "b_cohort": second.cohort}
    pd.DataFrame(pairs).to_csv("pairs.csv", index=False)
    sides = (f"--var{x} {name} --params{x} params.csv --candidates{x} short.txt" for x, name in ("1a", "2b"))

    decode = "decode --params params.csv --counts day-0.csv"
    commands = {
        "plan`, 10,000 candidates": f"plan --clients 1e6 --candidates {len(names)} --share 0.001 {CEILINGS}",
        "plan --discover`, a million clients": f"plan --discover --clients {clients} --share 0.01 {CEILINGS}",
        "privacy`, 30 linked reports": f"privacy --params params.csv --reports {30 * times}",
        "encode`, a million values": "encode values.txt --params params.csv -o out.parquet",
        "encode`, 50,000 client ids": "encode clients.csv --params params.csv -o out.parquet",
        "sum`, a million reports in Parquet": "sum reports.parquet --params params.csv",
        "sum`, 50,000 reports in CSV": "sum reports.csv --params params.csv",
        "map`, 10,000 candidates": "map long.txt --params params.csv",
        "decode`, 10,000 candidates": f"{decode} --candidates long.txt",
        "decode --map --json`, 10,000 candidates": f"{decode} --map map.csv --json",
        "decode --html`, 200 candidates": f"{decode} --candidates short.txt --html out.html",
        "decode --method paper`, 200 candidates": f"{decode} --candidates short.txt --method paper",
        "decode --same-clients`, 28 periods": f"{decode} {' '.join(days[1:])} --same-clients --map map.csv",
        "discover`, a million reports": "discover --params tree.csv --counts spelt.csv",
        "joint`, 50,000 pairs of strings": f"joint --reports pairs.csv {' '.join(sides)}",
        "simulate`, 1,000 values": f"simulate --params params.csv --values {1000 * times} --seed 0",
        "reproduce`, one run": f"reproduce --runs {times}",
    }
    for job, words in commands.items():
        yield f"`rappor {job}", f"rappor {words}"
    yield "`audit`, 40,000 runs", f"audit --runs {40_000 * times}"
    yield "`audit --reports`, 50,000 reports", "audit --reports a.csv b.csv --params params.csv"
    yield "`rappor.encode`, a million values in memory", lambda: rappor.encode(values, params)
    yield "`rappor.sum_reports`, a million reports in memory", lambda: rappor.sum_reports(reports, params)
    yield (
        "`rappor.decode(…).tidy()`, 10,000 candidates",
        lambda: rappor.decode(params, days[0], candidates=names).tidy(),
    )
    if times == 1:  # these have one size
        yield "`demo`", "demo"
        yield "`examples`", "examples"
