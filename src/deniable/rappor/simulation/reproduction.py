"""The experiments of Erlingsson, Pihur and Korolova (2014), rerun on made-up populations.

The paper does not give every parameter, and its real data are not public, so ours are modelled on them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from deniable.bulk.candidate_map import hash_candidates
from deniable.mechanisms.exact import Number, parse_whole
from deniable.mechanisms.rappor.params import Params
from deniable.rappor.decoding.api import METHODS, decode
from deniable.rappor.simulation.populations import Shares, draw_counts, shape_shares
from deniable.report import formats
from deniable.report.charts import Chart, Histogram, IntervalChart, LineChart
from deniable.report.table import Column, Table
from deniable.report.untyped import Result

Row = dict[str, Any]

_SWEEP = {"k": (16, 32, 64, 128, 256), "h": (1, 2, 4, 8), "m": (4, 8, 16, 32, 64)}
_SCORES = (
    Column("method", "method"),
    Column("detected", "detected", "{:.1f}".format),
    Column("false", "false", "{:.1f}".format),
    Column("their share", "detected_share", formats.percent),
    Column("largest missed", "largest_missed", formats.percent),
    Column("error", "error", "{:.4f}".format),
    Column("coverage", "coverage", "{:.0%}".format),
)


@dataclass(frozen=True)
class _Experiment:
    params: Params
    clients: int
    shares: Shares  # of every candidate, zero for those that nobody holds

    def run(self, rng: np.random.Generator) -> dict[str, list[Row]]:
        """For each method, every candidate's estimate beside its truth, in the order of `shares`."""
        names, salt = [str(rank) for rank in range(len(self.shares))], rng.integers(10**9)
        hashed = hash_candidates(
            names if self.params.is_basic else [f"{x}.{salt}" for x in names], self.params
        )
        counts, holders = draw_counts(self.params, hashed, self.shares, self.clients, rng)
        found = {}
        for method in METHODS:
            rows = {
                row["value"]: row for row in decode(self.params, counts, map=hashed, method=method).estimates
            }
            found[method] = [
                {**rows[name], "truth": held / self.clients}
                for name, held in zip(hashed.names, holders, strict=True)
            ]
        return found


def _strings(k: int = 128, h: int = 2, m: int = 16) -> _Experiment:
    """f is set so that ε∞ stays the paper's whatever h is, and q so that ε₁ does."""
    flip = special.expit(-np.log(3) * 2 / h)
    unset = 9 / 16
    gap = (special.expit(special.logit(unset) + np.log(77 / 45) * 2 / h) - unset) / (1 - 2 * flip)
    p, f = unset - flip * gap, 2 * flip
    params = Params(k, h, m, round(p, 6), round(p + gap, 6), round(f, 6), "sha256")
    return _Experiment(params, 10**6, np.pad(shape_shares("exponential", 100), (0, 100)))


def _list_experiments() -> dict[str, _Experiment]:
    pages = np.arange(1.0, 3001) ** -1.5
    return {
        "strings": _strings(),
        "processes": _Experiment(
            Params(128, 2, 8, 0.5, 0.75, 0.5, "sha256"), 187_000, shape_shares("zipf", 1000)
        ),
        "home pages": _Experiment(
            Params(128, 2, 32, 0.5, 0.75, 0.75, "sha256"), 14 * 10**6, np.pad(pages / pages.sum(), (0, 5616))
        ),
    }


def reproduce(
    *, runs: Number = 3, seed: int | None = 0, progress: Callable[[int], None] | None = None
) -> Result:
    """Run each of the paper's experiments, and a sweep over k, h and m, that many times by both methods."""
    repeats, rng = parse_whole(runs, "runs", 1, 100), np.random.default_rng(seed)

    def measure(experiment: _Experiment, /, **labels: object) -> tuple[list[Row], list[Row]]:
        found = [experiment.run(rng) for _ in range(repeats)]
        if progress:
            progress(1)
        scores = [
            {**labels, "method": method, **_score([run[method] for run in found])} for method in METHODS
        ]
        return scores, found[0]["default"]

    bells, charts = [], []
    for clients, rows in _draw_bells(rng):
        bells.append({"reports": clients, "error": _score([rows])["error"]})
        charts.append(_chart(Histogram, f"Normal(50, 10) from {clients:,} reports", rows))
    experiments = []
    for name, experiment in _list_experiments().items():
        scores, rows = measure(experiment, experiment=name)
        experiments += scores
        charts.append(_chart(IntervalChart, f"The commonest {name}, by rank", rows[:20]))
    sweep = []
    for key, values in _SWEEP.items():
        scores = [row for x in values for row in measure(_strings(**{key: x}), setting=f"{key} = {x}")[0]]
        lines = {method: [row["error"] for row in scores if row["method"] == method] for method in METHODS}
        charts.append(LineChart(f"Error by {key}, at the same ε", values, lines, key, "Error", height=2.8))
        sweep += scores

    example = Params(256, 4, 1, 0.5, 0.75, 0.5)
    expected_bits = float(example.h * example.q_star + (example.k - example.h) * example.p_star)
    return Result(
        title="The RAPPOR paper's experiments",
        sentence=f"Each figure is the mean of {formats.count_of(repeats, 'run')}. Error is the Euclidean "
        "distance from the true shares, and coverage is how many detected values' 95% intervals hold the "
        "truth.",
        data={"normal": bells, "experiments": experiments, "sweep": sweep, "expected_bits": expected_bits},
        rows_key="experiments",
        tables=[
            Table(
                [Column("reports", "reports", formats.whole), _SCORES[-2]],
                bells,
                "Normal(50, 10) in unit bins",
            ),
            Table([Column("experiment", "experiment"), *_SCORES], experiments, "Strings"),
            Table([Column("setting", "setting"), *_SCORES], sweep, "The first of them with other k, h and m"),
        ],
        charts=charts,
        notes=[f'One report of "68" ({example}) has {expected_bits} bits set, on average.'],
        methods=str(__doc__),
    )


def _draw_bells(rng: np.random.Generator) -> Iterator[tuple[int, list[Row]]]:
    shares = np.diff(special.ndtr((np.arange(101) - 50) / 10))
    for clients in (10**4, 10**5, 10**6):
        yield (
            clients,
            _Experiment(Params(100, 1, 1, 0.5, 0.75, 0, "index"), clients, shares).run(rng)["default"],
        )


def _score(runs: list[list[Row]]) -> Row:
    detected = [row for rows in runs for row in rows if row["detected"]]
    return {
        "detected": len(detected) / len(runs),
        "false": sum(row["truth"] == 0 for row in detected) / len(runs),
        "detected_share": sum(row["truth"] for row in detected) / len(runs),
        "largest_missed": np.mean(
            [max(row["truth"] * (not row["detected"]) for row in rows) for rows in runs]
        ),
        "error": np.sqrt(
            sum((row["share"] - row["truth"]) ** 2 for rows in runs for row in rows) / len(runs)
        ),
        "coverage": np.mean([row["ci_low"] <= row["truth"] <= row["ci_high"] for row in detected] or np.nan),
    }


def _chart(kind: type[Histogram | IntervalChart], title: str, rows: list[Row]) -> Chart:
    shares, lows, highs, truths = (
        [row[key] for row in rows] for key in ("share", "ci_low", "ci_high", "truth")
    )
    first = kind is IntervalChart  # ranks start at 1, bins at 0
    return kind(title, [str(place + first) for place in range(len(rows))], shares, lows, highs, truths)
