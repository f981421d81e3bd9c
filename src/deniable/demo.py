"""Both mechanisms from end to end: made-up people, real randomizers, and truth beside estimate."""

import numpy as np
import pandas as pd

from deniable import rappor, survey
from deniable.mechanisms.rappor.params import Params
from deniable.rappor.simulation import result as comparison
from deniable.rappor.simulation.populations import shape_shares
from deniable.report.result import Result
from deniable.survey import simulation

TITLE = "Measuring a population whose members can each deny their answer"
INTRODUCTION = (
    "The people here are made up, so the truth is known. Their answers went through the real randomizers, "
    "and the estimates come from the noisy reports alone. The noise is fresh on every run."
)

_RESPONDENTS, _SHARE = 100_000, 0.3
_CLIENTS, _SITES = 1_000_000, 100


def run_survey() -> Result:
    answers = np.arange(_RESPONDENTS) < _SHARE * _RESPONDENTS
    found = survey.estimate(survey.randomize(answers, design="two-coin").tidy(), design="two-coin")
    origin = "Each person tossed a coin: tails, tell the truth; heads, toss again for the answer."
    return simulation.compare_with_truth(found, {"yes": _SHARE}, "A survey", origin)


def run_collection() -> rappor.Simulated:
    params = Params(128, 2, 16, "0.5", "0.75", "0.5", "sha256")
    sites = [f"site-{rank}.example" for rank in range(1, 2 * _SITES + 1)]  # the second half is nobody's
    holders = np.diff(np.rint(np.cumsum([0, *shape_shares("zipf", _SITES)]) * _CLIENTS)).astype(int)
    values = pd.Categorical.from_codes(np.repeat(np.arange(_SITES), holders), pd.Index(sites))
    found = rappor.decode(params, reports=rappor.encode(values, params), candidates=sites)
    truth = dict(zip(sites, (holders / _CLIENTS).tolist(), strict=False))
    return comparison.compare_with_truth(
        found, truth, f"Home pages by {found.presentation.title}", "Each client sent one report."
    )
