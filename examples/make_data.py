"""Writes the made-up files that the guides use into data/. Nobody in them is real.

python examples/make_data.py
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from deniable import rappor

rng, folder = np.random.default_rng(0), Path("data")
folder.mkdir(exist_ok=True)


def answer(truths: np.ndarray, if_no: np.ndarray | float, if_yes: np.ndarray | float) -> np.ndarray:
    """Seeded, which is fine only because these people do not exist."""
    return rng.random(len(truths)) < np.where(truths, if_yes, if_no)


def spell(answers: np.ndarray, yes: str = "Yes", no: str = "No") -> np.ndarray:
    return np.where(answers, yes, no)


# Students. Cheating rises with the year and falls with hours of study; about a quarter have cheated.
n = 3000
year, hours = rng.integers(3, size=n), rng.integers(2, 31, size=n)
cheated = rng.random(n) < expit(-0.6 + 0.45 * year - 0.07 * hours)
is_direct, is_careful, has_plagiarized = rng.random(n) < 1 / 3, rng.random(n) < 0.8, rng.random(n) < 0.1
same, anchor = (
    np.where(is_careful, answer(truths, 3 / 4, 1 / 4), rng.random(n) < 0.5)
    for truths in (has_plagiarized, np.zeros(n, bool))
)
has_lied = rng.random(n) < 0.4
students = {
    "cheated": spell(answer(cheated, 1 / 4, 3 / 4)),
    "year": np.array(["First", "Second", "Third"])[year],
    "hours": hours,
    "age": 17 + year + rng.integers(4, size=n),
    "grade": (60 + hours / 2 - 6 * cheated + rng.normal(0, 8, n)).round(),
    "school": rng.integers(1, 41, size=n),
    "weight": rng.choice([0.8, 1.0, 1.5], n),
    "arm": spell(is_direct, "direct", "coins"),
    "lied": spell(np.where(is_direct, answer(has_lied, 0, 0.6), answer(has_lied, 1 / 4, 3 / 4))),
    "plagiarized": spell(same, "Same", "Different"),
    "anchor": spell(anchor, "Same", "Different"),
    "drinks": (rng.poisson(6, n) * rng.uniform(0.5, 1.5, n)).round(1),
}
pd.DataFrame(students).to_csv(folder / "students.csv", index=False)

# An ad test: the true rates are 2%, 2.1% and 2.6%, and each user's conversion is flipped with chance 5%.
n = 240_000
arm, days = rng.integers(3, size=n), pd.date_range("2026-11-02", periods=28).strftime("%Y-%m-%d")
users = pd.DataFrame(
    {
        "user_id": range(n),
        "arm": np.array(["control", "banner", "video"])[arm],
        "day": np.sort(rng.choice(days, n)),
        "converted": answer(rng.random(n) < np.array([0.02, 0.021, 0.026])[arm], 0.05, 0.95) * 1,
    }
)
users.to_csv(folder / "users.csv", index=False)

# Home pages, whose shares fall off as 1, 1/2, 1/3, and so on. Half of the candidates are nobody's.
sites, shares = np.array([f"site-{rank}.example" for rank in range(1, 101)]), 1 / np.arange(1, 51)
(folder / "candidates.txt").write_text("\n".join(sites) + "\n")
(folder / "values.txt").write_text("\n".join(rng.choice(sites[:50], 200_000, p=shares / shares.sum())) + "\n")

# An editor and a dark theme, from the same clients.
editors, editor = np.array(["vim", "emacs", "nano"]), rng.choice(3, 50_000, p=[0.5, 0.3, 0.2])
(folder / "editors.txt").write_text("\n".join(editors) + "\n")
(folder / "editor-params.csv").write_text("k,h,m,p,q,f,hash\n32,1,8,0.1,0.6,0.2,sha256\n")
reports = rappor.encode(editors[editor], folder / "editor-params.csv").tidy()
is_dark = rng.random(len(editor)) < np.array([0.8, 0.5, 0.2])[editor]
pairs = {"editor_cohort": reports.cohort, "editor": reports.irr, "dark": spell(answer(is_dark, 1 / 4, 3 / 4))}
pd.DataFrame(pairs).to_csv(folder / "pairs.csv", index=False)

# A study of three techniques. 30% have copied, 15% plagiarized and 8% used drugs, men more often than women.
# Asked directly, only half of them admit it. The crosswise arm has two harmless questions, with two rates.
rng, n = np.random.default_rng(16), 3600
technique, is_male = rng.choice(["direct", "forced", "crosswise"], n), rng.random(n) < 0.5
is_crosswise, rate = technique == "crosswise", rng.choice([0.16, 0.25], n)
study = pd.DataFrame(
    {
        "id": range(1, n + 1),
        "gender": spell(is_male, "male", "female"),
        "year": rng.choice(["First", "Second", "Third"], n),
        "technique": technique,
        "rate": np.where(is_crosswise, rate, np.nan),
    }
)
if_no = np.select([is_crosswise, technique == "forced"], [1 - rate, 1 / 6], 0)
if_yes = np.select([is_crosswise, technique == "forced"], [rate, 5 / 6], 1 / 2)
leaning = 0.6 * is_male + rng.normal(size=n)
intercepts = {"copied": -1.33, "plagiarized": -2.37, "drugs": -3.18}
for item, intercept in intercepts.items():
    given = answer(rng.random(n) < expit(intercept + leaning), if_no, if_yes)
    study[item] = np.where(is_crosswise, spell(given, "Same", "Different"), spell(given))
study.to_csv(folder / "study.csv", index=False)

# The same study with a row for each answer, and each row's design beside it.
study["design"] = study.technique.replace({"forced": "forced:yes=1/6,no=1/6"})
study.loc[is_crosswise, "design"] = "crosswise:p=" + study.rate.astype(str)
answers = study.melt(["id", "gender", "technique", "design"], list(intercepts), "item", "answer")
answers.to_csv(folder / "answers.csv", index=False)
