"""Estimates of a small made-up survey, against the values that tests/data/schools.R worked out in R."""

import json
from pathlib import Path

import pytest

from deniable import survey

DATA = Path(__file__).parents[2] / "data"
RIGHT = json.loads((DATA / "schools.json").read_text())
COMPLEX = {"weights": "weight", "strata": "region", "cluster": "school"}


def estimate(column="y", design="forced:yes=1/6,no=1/6", **options):
    return survey.estimate(DATA / "schools.csv", column, design=design, **options)


@pytest.mark.parametrize(
    ("name", "options"), [("simple", {"level": 0.9}), ("weighted", {"weights": "weight"})]
)
def test_intervals(name, options):
    (row,) = estimate(**options).estimates
    assert [row.share, row.std_error, row.ci_low, row.ci_high] == pytest.approx(RIGHT[name], rel=1e-9)


@pytest.mark.parametrize(
    ("name", "table", "options"),
    [
        ("complex", "estimates", {}),
        ("subpopulation", "estimates", {"where": "school > 2 and sex == f"}),
        ("contrast", "contrasts", {"by": "sex"}),
        ("difference", "differences", {"arm": "arm", "direct": "direct"}),
        ("lonely", "estimates", {"strata": "district", "single_cluster": "center"}),
        ("own_rates", "estimates", {"design": "crosswise:p=@rate"}),
        ("category", "estimates", {"column": "choice", "design": "k-ary:truth=0.7", "categories": "a,b,c"}),
        ("scrambled", "estimates", {"column": "amount", "design": "eriksson:p=0.6,mean=4,sd=2"}),
        (
            "two_answers",
            "estimates",
            {"column": ["y", "second"], "design": "unrelated-two-answers:p1=0.8,p2=0.3"},
        ),
        ("two_groups", "estimates", {"design": "sld:p1=1/6,p2=5/6", "group": "group"}),
        ("anchor", "estimates", {"design": "crosswise:p=0.2", "anchor": "anchor", "anchor_rate": 0.1}),
    ],
)
def test_estimates_and_standard_errors_with_weights_strata_and_clusters(name, table, options):
    row = getattr(estimate(**COMPLEX | options), table)[0]
    assert [row.estimate, row.std_error] == pytest.approx(RIGHT[name][:2], rel=1e-9)


def test_totals_degrees_of_freedom_and_the_test_of_subgroups():
    found = estimate(totals=True, **COMPLEX)
    assert [found.estimates[0].total, found.estimates[0].total_std_error] == pytest.approx(RIGHT["total"])
    assert found.df == RIGHT["complex"][2]
    assert [estimate(by="region").test.p_value] == pytest.approx(RIGHT["pearson"])
