"""The survey commands, on a study of 5,000 people and an A/B test of a million users."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from deniable import survey

DESIGN = "--design two-coin"
ITEMS = [f"q{i}" for i in range(10)]


def write_study(rng: np.random.Generator, n: int) -> pd.DataFrame:
    def report(truths: np.ndarray) -> np.ndarray:
        return 1 * (rng.random(n) < 1 / 4 + truths / 2)

    table = pd.DataFrame({"id": np.arange(n), "age": rng.integers(18, 80, n), "x": rng.normal(size=n)})
    table["sex"], table["region"] = rng.choice([*"fm"], n), rng.choice([*"abcdefghij"], n)
    table["arm"], table["rate"] = rng.choice([*"uvd"], n), rng.integers(10, 40, n) / 100
    table["weight"], table["school"] = rng.lognormal(0, 0.5, n), rng.integers(n // 50, size=n)
    logits = 0.3 * table.x + 0.5 * (table.sex == "m")
    own = rng.normal(size=n)
    for item in ITEMS:
        table[item] = report(expit(logits + own - 1))
    table["rare"], table["anchor"] = report(expit(logits - 3.5)), report(np.full(n, 0.9))
    table["amount"] = rng.gamma(2, 3, n) * rng.uniform(0.5, 1.5, n)
    table.round(4).to_csv("study.csv", index=False)
    table.melt(["id", "sex"], ITEMS[:5], "item", "answer").to_csv("answers.csv", index=False)
    return table


def write_test(rng: np.random.Generator, n: int) -> pd.DataFrame:
    table = pd.DataFrame({"user": np.arange(n), "arm": rng.choice([*"abc"], n)})
    table["entry"], table["converted"] = rng.integers(28, size=n), 1 * (rng.random(n) < 0.27)
    table.to_csv("users.csv", index=False)
    return table


def list_jobs(times: int) -> Iterator[tuple[str, str | Callable[[], object]]]:
    rng = np.random.default_rng(0)
    study, users = write_study(rng, 5000 * times), write_test(rng, 1_000_000 * times)
    estimate, items = f"survey estimate study.csv {DESIGN}", ",".join(ITEMS)
    arms = f"--items {items} --arm arm --direct d --arm-design v=crosswise:p=@rate"
    sample = "--weights weight --cluster school"
    yield (
        "`estimate --count`, 1,000 answers",
        f"survey estimate --count {380 * times}/{1000 * times} {DESIGN}",
    )
    yield "`estimate --by`, 5,000 people", f"{estimate} --column q0 --by region"
    yield "`estimate`, 10 items in 3 arms, to LaTeX", f"{estimate} {arms} --table main.tex"
    yield "`estimate`, those by region, with weights and clusters", f"{estimate} {arms} --by region {sample}"
    yield "`estimate`, those items to HTML", f"{estimate} {arms} --html main.html"

    regress, terms = f"survey regress study.csv {DESIGN} --formula", "x+age+sex+region"
    anchor = "--design warner:p=3/4 --anchor anchor --anchor-rate 1/4"
    yield "`regress`, 5,000 people and 13 coefficients", f"{regress} q0~{terms}"
    yield "`regress`, a trait that 4% have", f"{regress} rare~{terms}"
    yield "`regress`, with weights and clusters", f"{regress} q0~{terms} {sample}"
    yield "`regress`, with an anchor", f"survey regress study.csv --formula q0~{terms} {anchor}"
    yield "`regress`, with a randomized predictor", f"{regress} q0~q1+{terms} --randomized q1=two-coin"
    yield (
        "`regress`, a scrambled number",
        f"survey regress study.csv --formula amount~{terms} --design multiplicative:mean=1,sd=0.29",
    )
    yield (
        "`regress`, 5 answers each, with random intercepts",
        f"survey regress answers.csv {DESIGN} --formula answer~item+sex+(1|id)",
    )
    columns = " ".join(f"--column {item}=two-coin" for item in ITEMS)
    yield "`correlate`, 10 items of 5,000 people", f"survey correlate study.csv {columns}"
    yield (
        "`randomize`, 5,000 people",
        f"survey randomize study.csv --column q0 {DESIGN} --keep sex -o out.csv",
    )
    Path("fit.json").write_text(survey.regress(study, f"q0 ~ {terms}", design="two-coin").to_json(), "utf-8")
    yield "`tabulate`, 2 regressions", "survey tabulate" + " fit.json" * 2 * times

    lift = f"survey lift users.csv --column converted --arm arm --control a {DESIGN}"
    yield "`lift`, a million users", lift
    yield "`lift`, those by day, with ids, to HTML", f"{lift} --day entry --user user --html lift.html"
    yield (
        "`plan`, 2% against a lift of 10%",
        f"survey plan {DESIGN} --share 0.02 --versus {0.02 + 0.002 / times}",
    )
    yield "`simulate`, 100,000 people", f"survey simulate {DESIGN} --share 0.3 --n {100_000 * times}"

    yield (
        "`survey.estimate`, 5,000 in memory",
        lambda: survey.estimate(study, "q0", design="two-coin", by="region"),
    )
    yield (
        "`survey.regress`, 5,000 in memory",
        lambda: survey.regress(study, f"q0 ~ {terms}", design="two-coin"),
    )
    yield (
        "`survey.lift`, a million in memory",
        lambda: survey.lift(users, "converted", design="two-coin", arm="arm", control="a", day="entry"),
    )
