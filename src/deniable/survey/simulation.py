"""What a survey would find, tried on a made-up population. Seeded, and so never for real people."""

from collections.abc import Mapping, Sequence

import numpy as np

from deniable.mechanisms.channel import NO_YES
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.exact import Number, parse_probability, parse_whole
from deniable.report import formats
from deniable.report.charts import IntervalChart
from deniable.report.table import Column, Table
from deniable.report.untyped import Result
from deniable.survey.data.responses import MAX_COUNT
from deniable.survey.designs.specs import Categories, DesignSpec, load_channel
from deniable.survey.estimation.api import estimate

_COLUMNS = (
    Column("answer", "value"),
    Column("truth", "true_share", formats.percent),
    Column("estimate", "share", formats.percent),
    Column("std. error", "std_error", formats.percent),
    Column("95% interval", ("ci_low", "ci_high"), formats.percent),
)


def simulate(
    *,
    design: DesignSpec,
    share: Number | Sequence[Number],
    n: Number = 1000,
    categories: Categories = None,
    seed: int | None = None,
) -> Result:
    """Survey `n` people from a population with that `share` of yes, or one share for each category."""
    channel, people = load_channel(design, categories), parse_whole(n, "n", 1, MAX_COUNT)
    given = share.split(",") if isinstance(share, str) else share if isinstance(share, Sequence) else [share]
    shares = [parse_probability(x, "share") for x in given]
    if channel.truths == NO_YES and len(shares) == 1:
        shares.insert(0, 1 - shares[0])
    elif channel.truths == NO_YES or len(shares) != len(channel.truths) or sum(shares) != 1:
        raise InputError("--share is the share of yes, or for categories one share each, adding up to 1")
    rates = np.array(shares, float) @ np.array(channel.table, float)
    tally = np.random.default_rng(seed).multinomial(people, rates / rates.sum())
    found = estimate(count=dict(zip(channel.reports, tally.tolist(), strict=True)), design=channel)
    truth = dict(zip(channel.truths, map(float, shares), strict=True))
    return compare_with_truth(
        found, truth, f"Simulated survey: {found.title}", "The respondents were simulated."
    )


def compare_with_truth(found: Result, truth: Mapping[str, float], title: str, origin: str) -> Result:
    rows = [{**row, "true_share": truth[row["value"]]} for row in found.estimates]
    labels, shares, lows, highs, truths = (
        [row[key] for row in rows] for key in ("value", "share", "ci_low", "ci_high", "true_share")
    )
    top = max(rows, key=lambda row: row["share"])
    return Result(
        title=title,
        sentence=f"{found.sentence} The truth is {formats.percent(top['true_share'])}.",
        data={**found.data, "estimates": rows},
        rows_key="estimates",
        tables=[Table(_COLUMNS, rows)],
        charts=[IntervalChart("Truth and estimate", labels, shares, lows, highs, truths)],
        notes=found.notes,
        warnings=found.warnings,
        methods=f"{origin} {found.methods}",
    )
