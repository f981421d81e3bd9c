"""Runs each limit on surveys and regressions at its edge, as a whole process on a CSV file.

Run from the project's root: python -m benchmarks.survey_limits [PART OF A NAME]
"""

import contextlib
import re
import sys
import tempfile
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from scipy.special import expit

from benchmarks.timing import measure_process

Job = tuple[pd.DataFrame, str]  # a table, and the command's words with its file left out
RNG = np.random.default_rng(0)
COINS = "--design two-coin"


def report(n: int, logits: object = -1) -> np.ndarray:
    return (RNG.random(n) < 1 / 4 + expit(logits) / 2).astype(np.int8)


def ask(n: int, items: int) -> pd.DataFrame:
    return pd.DataFrame({f"q{i}": report(n) for i in range(items)}).assign(w=RNG.lognormal(0, 0.5, n))


def subgroups(groups: int, categories: int) -> Job:
    table = ask(200_000, 1).assign(g=np.arange(200_000) % groups)
    design = COINS
    if categories > 1:
        table["q0"] = RNG.integers(categories, size=len(table))
        design = f"--design k-ary:truth=0.7 --categories {','.join(map(str, range(categories)))}"
    return table, f"estimate --column q0 --by g --weights w {design}"


def items_and_arms(items: int, arms: int) -> Job:
    table = ask(50_000, items).assign(arm=np.arange(50_000) % arms)
    designs = " ".join(f"--arm-design {arm}=two-coin" for arm in range(1, arms))
    options = f"--weights w --arm arm --direct 0 {designs}"
    return table, f"estimate --items {','.join(table.columns[:items])} {options}"


def own_designs(command: str) -> Job:
    table = ask(100_000, 2).assign(p=0.7 + np.arange(100_000) % 20_000 / 2**18)
    return table, f"{command} --design warner:p=@p"


def correlations() -> Job:
    return ask(200_000, 30), "correlate --weights w " + " ".join(f"--column q{i}=two-coin" for i in range(30))


def days() -> Job:
    table = pd.DataFrame(np.indices((100, 5000)).reshape(2, -1).T, columns=["arm", "day"]).assign(n=1000)
    table["yes"] = RNG.binomial(1000, 0.3, len(table))
    return table, f"lift --successes yes --trials n --arm arm --control 0 --day day {COINS}"


def repeated() -> Job:
    return ask(5_000_000, 4).drop(columns="w"), f"regress --formula q0~q1+q2+q3 {COINS}"


def regress(
    rows: int,
    numbers: int,
    more: str = "",
    options: str = COINS,
    *,
    hidden: int = 0,
    size: int = 5,
    levels: int = 2,
) -> Job:
    table = pd.DataFrame(RNG.normal(size=(rows, numbers))).add_prefix("x")
    terms, logits = "+".join([*table, *(f"t{i}" for i in range(hidden))]), 0.3 * table.x0 - 1
    for i in range(hidden):
        truth = RNG.random(rows) < 0.4
        table[f"t{i}"], logits = report(rows, np.where(truth, np.inf, -np.inf)), logits + 0.5 * truth
        options += f" --randomized t{i}=two-coin"
    table["id"], table["level"] = np.arange(rows) // size, RNG.integers(levels, size=rows)
    logits += RNG.normal(size=rows)[table.id] if "|" in more else 0
    table["z"], table["y"] = report(rows, logits), logits + RNG.normal(size=rows)
    table["w"], table["anchor"] = RNG.lognormal(0, 0.5, rows), RNG.random(rows) < 0.72
    words = f"regress --formula {'y' if 'additive' in options else 'z'}~{terms}{more} {options}"
    return table[[name for name in table if name in re.findall(r"\w+", words)]], words


ANCHOR = "--design warner:p=3/4 --anchor anchor --anchor-rate 1/4"
NUMBER = "--design additive:mean=0,sd=1"
JOBS: dict[str, Callable[[], Job]] = {
    "2,000 weighted subgroups": partial(subgroups, 2000, 1),
    "8 weighted subgroups × 250 categories": partial(subgroups, 8, 250),
    "200 items in 3 arms": partial(items_and_arms, 200, 3),
    "10 items in 50 arms": partial(items_and_arms, 10, 50),
    "200 items in 50 arms": partial(items_and_arms, 200, 50),
    "20,000 designs": partial(own_designs, "estimate --column q0"),
    "20,000 designs in a regression": partial(own_designs, "regress --formula q0~q1"),
    "30 columns to correlate": correlations,
    "100 arms × 5,000 days": days,
    "300 coefficients × 66,666 rows": partial(regress, 66_666, 299),
    "300 coefficients × 66,666 weighted rows": partial(regress, 66_666, 299, "", f"{COINS} --weights w"),
    "300 coefficients × 66,666 numbers": partial(regress, 66_666, 299, "", NUMBER),
    "a factor of 299 levels × 1,538,461 rows": partial(regress, 1_538_461, 1, "+factor(level)", levels=299),
    "2 million distinct rows × 10": partial(regress, 2_000_000, 9),
    "2 million distinct rows × 10, in clusters": partial(regress, 2_000_000, 9, "", f"{COINS} --cluster id"),
    "an anchor, 500,000 rows × 10": partial(regress, 500_000, 9, "", ANCHOR),
    "5 million rows × 4, few of them distinct": repeated,
    "4 million numbers × 5": partial(regress, 4_000_000, 4, "", NUMBER),
    "1 randomized predictor, 1,666,666 rows × 3": partial(regress, 1_666_666, 1, hidden=1),
    "1 randomized predictor, 33,333 rows × 150": partial(regress, 33_333, 148, hidden=1),
    "3 randomized predictors, 250,000 rows × 5": partial(regress, 250_000, 1, hidden=3),
    "3 randomized predictors, 33,783 rows × 37": partial(regress, 33_783, 33, hidden=3),
    "random intercepts, 250,000 rows × 20, in fives": partial(regress, 250_000, 19, "+(1|id)"),
    "random intercepts, 44,000 rows × 10, in thousands": partial(regress, 44_000, 9, "+(1|id)", size=1000),
}

if __name__ == "__main__":
    print("| At its limit | Time | Peak memory |\n|---|---|---|")
    for name, make in JOBS.items():
        if not sys.argv[1:] or any(part in name for part in sys.argv[1:]):
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                table, words = make()
                csv.write_csv(pa.Table.from_pandas(table), "table.csv")
                del table
                command = [
                    sys.executable,
                    "-m",
                    "deniable",
                    "survey",
                    *words.split(),
                    "table.csv",
                    "--json",
                ]
                seconds, megabytes = measure_process(command)
            print(f"| {name} | {seconds:.1f} s | {megabytes:,.0f} MB |", flush=True)
