"""The parameters for finding values that are on no list, and what they will be able to find."""

import math

import numpy as np

from deniable.mechanisms.rappor import tree
from deniable.mechanisms.rappor.params import Params
from deniable.rappor.discovery.detection_limit import predict_detection_limit
from deniable.rappor.planning.forecast import MAX_CLIENTS, Forecast
from deniable.rappor.planning.tuning import SMALLEST_COHORT, choose_noise
from deniable.report.charts import LineChart
from deniable.report.formats import percent, state_epsilon
from deniable.report.table import Table
from deniable.report.untyped import Result
from deniable.stats.searching import find_smallest

USUAL_CANDIDATES = 10_000
_COHORTS_A_BYTE = 4
_HOPELESS = 0.1  # values this common can be guessed


def choose_tree_params(ceilings: tuple[float, float | None], max_bytes: int) -> Params:
    cohorts = 2 ** math.ceil(math.log2(_COHORTS_A_BYTE * (max_bytes + tree.EXTRA_BYTES)))
    return Params(tree.BITS, 1, cohorts, *choose_noise(1, *ceilings), "tree", max_bytes=max_bytes)


def present_discovery_plan(
    params: Params, clients: int | None, share: float | None, candidates: int
) -> Result:
    needed = (
        None
        if share is None
        else find_smallest(lambda n: predict_detection_limit(params, n) <= share, 1, MAX_CLIENTS)
    )
    size, forecast = clients or needed or MAX_CLIENTS, Forecast(params, candidates)
    reach, listed = predict_detection_limit(params, size), forecast.detection_limit(size)
    is_reachable = reach <= (share or _HOPELESS)
    sentence = f"{size:,} clients reveal " + (
        f"values held by {percent(reach)} or more." if reach < 1 else "nothing."
    )
    if not is_reachable:
        sentence = f"Out of reach: {sentence}" + (
            f" It takes {needed:,} for {percent(share)}." if share and needed else ""
        )
        sentence += f" A candidate list would serve better: it reaches {percent(listed)}." * (listed < 1)
    sizes = np.geomspace(max(size / 100, 1), size * 100, 25).tolist()
    lines = {
        "with no list": [min(predict_detection_limit(params, n), 1) for n in sizes],
        f"with {candidates:,} candidates": [min(forecast.detection_limit(n), 1) for n in sizes],
    }
    facts = {
        "parameters": str(params),
        f"found, at {params.max_bytes} bytes": percent(reach),
        "found, at half that length": percent(
            predict_detection_limit(params, size, (params.max_bytes or 0) // 2)
        ),
        f"detected among {candidates:,} candidates": percent(listed),
    }
    small = f"A cohort would hold only {size // params.m:,} clients, which helps to single people out."
    return Result(
        title=sentence,
        sentence=(
            f"Each report has ε {state_epsilon(params.epsilon_one)}. The same counts can be decoded with a "
            "list too."
        ),
        data={
            "params": params.canonical(),
            "privacy": {"epsilon_one": params.epsilon_one, "epsilon_infinity": params.epsilon_infinity},
            "clients": size,
            "detection_limit": reach,
            "detection_limit_with_list": listed,
            "share": share,
            "n": needed,
            "reachable": is_reachable,
        },
        tables=[Table.of_facts(facts)],
        charts=[
            LineChart(
                "Smallest share", sizes, lines, "Clients", "Share", percent=True, log_x=True, log_y=True
            )
        ],
        notes=["The figures are for lower-case text. Random or non-Latin text must be somewhat more common."],
        warnings=[small] * (size < SMALLEST_COHORT * params.m),
    )
