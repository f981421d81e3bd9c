"""Made-up people whose truth is known. Their noise is seeded, which is safe only because they do not exist.

The guides quote results from these files, so the order of the draws matters.
"""

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from deniable import rappor
from deniable.mechanisms.rappor.params import Params

_YEARS = np.array(["First", "Second", "Third"])
_ITEM_INTERCEPTS = {"copied": -1.33, "plagiarized": -2.37, "drugs": -3.18}
_EDITORS = np.array(["vim", "emacs", "nano"])
_EDITOR_PARAMS = (32, 1, 8, "0.1", "0.6", "0.2", "sha256")


def make_files() -> dict[str, str]:
    """Each file's name and text."""
    rng = np.random.default_rng(0)
    sites = np.array([f"site-{rank}.example" for rank in range(1, 101)])
    study = _make_study(np.random.default_rng(16))
    return {
        "students.csv": _to_csv(_make_students(rng)),
        "users.csv": _to_csv(_make_ad_test(rng)),
        "candidates.txt": _to_lines(sites),
        "values.txt": _to_lines(_choose_home_pages(rng, sites[:50])),  # the other candidates are nobody's
        "editors.txt": _to_lines(_EDITORS),
        "editor-params.csv": f"k,h,m,p,q,f,hash\n{','.join(map(str, _EDITOR_PARAMS))}\n",
        "pairs.csv": _to_csv(_make_pairs(rng)),
        "study.csv": _to_csv(study),
        "answers.csv": _to_csv(_list_answers(study)),
    }


def _to_csv(table: pd.DataFrame) -> str:
    return table.to_csv(index=False, lineterminator="\n")


def _to_lines(values: NDArray[np.str_]) -> str:
    return "\n".join(values) + "\n"


def _answer(
    rng: Generator, truths: NDArray[np.bool_], if_no: ArrayLike, if_yes: ArrayLike
) -> NDArray[np.bool_]:
    return rng.random(len(truths)) < np.where(truths, if_yes, if_no)


def _spell(answers: NDArray[np.bool_], yes: str = "Yes", no: str = "No") -> NDArray[np.str_]:
    return np.where(answers, yes, no)


def _make_students(rng: Generator, n: int = 3000) -> pd.DataFrame:
    """Cheating rises with the year and falls with hours of study. About a quarter have cheated."""
    year = rng.integers(3, size=n)
    hours = rng.integers(2, 31, size=n)
    cheated = rng.random(n) < expit(-0.6 + 0.45 * year - 0.07 * hours)
    is_direct = rng.random(n) < 1 / 3
    is_careful = rng.random(n) < 0.8
    has_plagiarized = rng.random(n) < 0.1
    same, anchor = (
        np.where(is_careful, _answer(rng, truths, 3 / 4, 1 / 4), rng.random(n) < 0.5)
        for truths in (has_plagiarized, np.zeros(n, bool))
    )
    has_lied = rng.random(n) < 0.4
    columns = {
        "cheated": _spell(_answer(rng, cheated, 1 / 4, 3 / 4)),
        "year": _YEARS[year],
        "hours": hours,
        "age": 17 + year + rng.integers(4, size=n),
        "grade": (60 + hours / 2 - 6 * cheated + rng.normal(0, 8, n)).round(),
        "school": rng.integers(1, 41, size=n),
        "weight": rng.choice([0.8, 1.0, 1.5], n),
        "arm": _spell(is_direct, "direct", "coins"),
        "lied": _spell(
            np.where(is_direct, _answer(rng, has_lied, 0, 0.6), _answer(rng, has_lied, 1 / 4, 3 / 4))
        ),
        "plagiarized": _spell(same, "Same", "Different"),
        "anchor": _spell(anchor, "Same", "Different"),
        "drinks": (rng.poisson(6, n) * rng.uniform(0.5, 1.5, n)).round(1),
    }
    return pd.DataFrame(columns)


def _make_ad_test(rng: Generator, n: int = 240_000) -> pd.DataFrame:
    """The true rates are 2%, 2.1% and 2.6%, and each user's conversion is flipped with probability 5%."""
    arm = rng.integers(3, size=n)
    days = pd.date_range("2026-11-02", periods=28).strftime("%Y-%m-%d")
    columns = {
        "user_id": range(n),
        "arm": np.array(["control", "banner", "video"])[arm],
        "day": np.sort(rng.choice(days, n)),
        "converted": _answer(rng, rng.random(n) < np.array([0.02, 0.021, 0.026])[arm], 0.05, 0.95) * 1,
    }
    return pd.DataFrame(columns)


def _choose_home_pages(rng: Generator, sites: NDArray[np.str_], n: int = 200_000) -> NDArray[np.str_]:
    """The shares fall off as 1, 1/2, 1/3, and so on."""
    shares = 1 / np.arange(1, len(sites) + 1)
    return rng.choice(sites, n, p=shares / shares.sum())


def _make_pairs(rng: Generator, n: int = 50_000) -> pd.DataFrame:
    """An editor and a dark theme, from the same clients. The editor has the real encoder's fresh noise."""
    editor = rng.choice(3, n, p=[0.5, 0.3, 0.2])
    reports = rappor.encode(_EDITORS[editor], Params(*_EDITOR_PARAMS)).tidy()
    is_dark = rng.random(n) < np.array([0.8, 0.5, 0.2])[editor]
    dark = _spell(_answer(rng, is_dark, 1 / 4, 3 / 4))
    return pd.DataFrame({"editor_cohort": reports.cohort, "editor": reports.irr, "dark": dark})


def _make_study(rng: Generator, n: int = 3600) -> pd.DataFrame:
    """A study of three techniques. 30% have copied, 15% plagiarized and 8% used drugs, men more than women.

    Asked directly, only half of them admit it. The crosswise arm has two harmless questions, with two rates.
    """
    technique = rng.choice(["direct", "forced", "crosswise"], n)
    is_male = rng.random(n) < 0.5
    is_crosswise = technique == "crosswise"
    rate = rng.choice([0.16, 0.25], n)
    columns = {
        "id": range(1, n + 1),
        "gender": _spell(is_male, "male", "female"),
        "year": rng.choice(_YEARS, n),
        "technique": technique,
        "rate": np.where(is_crosswise, rate, np.nan),
    }
    if_no = np.select([is_crosswise, technique == "forced"], [1 - rate, 1 / 6], 0)
    if_yes = np.select([is_crosswise, technique == "forced"], [rate, 5 / 6], 1 / 2)
    leaning = 0.6 * is_male + rng.normal(size=n)
    for item, intercept in _ITEM_INTERCEPTS.items():
        given = _answer(rng, rng.random(n) < expit(intercept + leaning), if_no, if_yes)
        columns[item] = np.where(is_crosswise, _spell(given, "Same", "Different"), _spell(given))
    return pd.DataFrame(columns)


def _list_answers(study: pd.DataFrame) -> pd.DataFrame:
    """The same study with a row for each answer, and each row's design beside it."""
    design = study.technique.replace({"forced": "forced:yes=1/6,no=1/6"})
    design[study.technique == "crosswise"] = "crosswise:p=" + study.rate.astype(str)
    kept = ["id", "gender", "technique", "design"]
    return study.assign(design=design).melt(kept, list(_ITEM_INTERCEPTS), "item", "answer")
