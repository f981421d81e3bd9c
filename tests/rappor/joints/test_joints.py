import numpy as np
import pandas as pd
import pytest

from benchmarks.joints import draw_reports
from deniable import InputError, rappor
from deniable.mechanisms.rappor.params import Params
from tests.rappor.intervals import assert_calibrated

HASHED = Params(32, 2, 16, 0.25, 0.75, 0, "sha256")
APPS = ["editor", "browser", "mail", "unlisted"]
TRUTH = np.array([[0.3, 0.1], [0.05, 0.25], [0.0, 0.2], [0.07, 0.03]])
SECOND = {
    "string": {"params2": Params(16, 1, 32, 0.125, 0.5, 0, "sha256"), "candidates2": ["yes", "no"]},
    "listed": {"params2": Params(2, 1, 1, 0.25, 0.75, 0, "index", ["yes", "no"])},
    "yes/no": {"params2": Params(1, 1, 1, 0.125, 0.875, 0.25)},
    "design": {"design2": "two-coin"},
}


def draw(kind, seed, truth=TRUTH, n=20_000):
    rng = np.random.default_rng(seed)
    rows, columns = np.divmod(rng.choice(truth.size, n, p=truth.ravel()), 2)
    table = draw_reports("app", HASHED, APPS, rows, rng)
    if kind in ("string", "listed"):
        return table | draw_reports("dark", SECOND[kind]["params2"], ["yes", "no"], columns, rng)
    kept = 0.75 if kind == "design" else float(SECOND[kind]["params2"].q_star)
    return table | {"dark": (columns == 0) == (rng.random(n) < kept)}


def fit(table, kind="design", **options):
    return rappor.joint(
        table, "app", "dark", **{"params1": HASHED, "candidates1": APPS[:3]} | SECOND[kind] | options
    )


def test_the_reference_association(cli, reference, tmp_path):
    folder = reference / "rappor/assoc"
    files = [
        "--reports",
        folder / "reports.csv",
        "--schema",
        folder / "rappor-vars.csv",
        "--map1",
        folder / "map.csv",
    ]
    assert (
        cli(
            "rappor",
            "joint",
            *files,
            "--var1",
            "app",
            "--var2",
            "dark",
            "--metric-name",
            "usage",
            "--output-dir",
            tmp_path,
        ).status
        == 0
    )
    ours, theirs, truth = (
        pd.read_csv(path, index_col=[0, 1]).proportion
        for path in (tmp_path / "assoc-results.csv", folder / "assoc-results.csv", folder / "true_joint.csv")
    )
    assert (ours.index.names, set(ours.index)) == (theirs.index.names, set(theirs.index))
    assert ours.sub(truth, fill_value=0).abs().max() < 0.01
    assert ours.sum() == pytest.approx(1)


@pytest.mark.parametrize("kind", SECOND)
def test_joint_and_conditional_intervals_cover(kind):
    joint, conditional, margins = [], [], []
    for seed in range(12):
        result = fit(draw(kind, seed), kind)
        for row in (row for row in result.estimates if row.second != "(other)"):
            cells = TRUTH[APPS.index(row.first) if row.first in APPS else 3]
            share = cells[int(row.second == "no")]
            joint.append((row, share))
            conditional.append((row.given_first, share / cells.sum()))
        margins += [(x, TRUTH[APPS.index(x.value)].sum()) for x in result.margins if x.value in APPS]
        assert result.independence.p_value < 1e-6
        assert result.estimates[0].ci_high - result.estimates[0].ci_low < 0.1
    for pairs in (joint, conditional, margins):
        assert_calibrated(pairs, least=0.88, widest=1.6)


def test_independent_questions_rarely_raise_an_alarm():
    even = np.outer(TRUTH.sum(axis=1), [0.3, 0.7])
    assert sum(fit(draw("design", seed, even, 3000)).independence.p_value < 0.05 for seed in range(100)) <= 10


def test_the_losses_add_and_blank_rows_are_counted():
    table = pd.DataFrame(draw("design", 0)).astype({"dark": object})
    table.loc[:9, "dark"] = None
    result = fit(table)
    assert (result.n, result.missing) == (19_990, 10)
    assert result.privacy.epsilon_one == pytest.approx(5 * np.log(3))
    assert result.to_html().count('class="chart"') == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.assign(app=table.app.str[1:]), "31 characters, but k = 32"),
        (lambda table: table.assign(app_cohort=16), "cohort must be"),
        (lambda table: table.drop(columns="app_cohort"), "needs its cohorts"),
        (lambda table: table.assign(dark="maybe"), "not one of the answers"),
        (lambda table: table.assign(app="1" * 32), "contradict"),
    ],
)
def test_bad_reports_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        fit(change(pd.DataFrame(draw("design", 0, n=500))))


def test_a_category_called_na_is_an_answer():
    table = {"region": ["NA", "EU"] * 50, "dark": ["yes", "no"] * 50}
    found = rappor.joint(
        table, "region", "dark", design1="k-ary:truth=0.9", candidates1=["NA", "EU"], design2="two-coin"
    )
    assert (found.n, found.missing) == (100, 0)


def test_a_shared_cohort_that_neither_question_has_is_refused():
    table = (
        pd.DataFrame(draw("string", 0, n=3000))
        .drop(columns="app_cohort")
        .rename(columns={"dark_cohort": "cohort"})
    )
    with pytest.raises(InputError, match="cohort must be"):
        fit(table.assign(cohort=table.cohort + 1), "string")
