"""Which parameters to collect with, and how many clients they need."""

import math
import os
from typing import Any

import numpy as np

from deniable.files.output import refuse_overwrite, write_text
from deniable.files.rappor.maps import MAX_CANDIDATES
from deniable.files.rappor.params import format_params
from deniable.files.sources import Source
from deniable.mechanisms.designs import MAX_CATEGORIES
from deniable.mechanisms.epsilon import format_epsilon
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.exact import Number, format_fraction, parse_whole, parse_within, round_up
from deniable.mechanisms.rappor.params import Params
from deniable.mechanisms.rappor.tree import DEFAULT_MAX_BYTES, MOST_MAX_BYTES
from deniable.rappor.decoding.diagnosis import POWER
from deniable.rappor.decoding.problem import is_crowded
from deniable.rappor.inputs import ParamsInput, load_params
from deniable.rappor.planning.discovery import USUAL_CANDIDATES, choose_tree_params, present_discovery_plan
from deniable.rappor.planning.forecast import MAX_CLIENTS, Forecast
from deniable.rappor.planning.tuning import SMALLEST_COHORT, choose_params
from deniable.report.charts import LineChart
from deniable.report.formats import count_of, percent
from deniable.report.table import Table
from deniable.report.untyped import Result

LEAST_EPSILON, MOST_EPSILON = 0.001, 50
_METHODS = (
    "The standard error is that of a rare value's unbiased share, for a complete list whose shares fall "
    "off as 1, 1/2, 1/3, and so on. The detection limit is the share found with 80% power by a one-sided "
    "test at 5% with Bonferroni's correction. Where many values are common, the default correction finds "
    "smaller ones."
)


def plan(
    *,
    clients: Number | None = None,
    candidates: Number | None = None,
    share: Number | None = None,
    epsilon_one: Number | None = None,
    epsilon_infinity: Number | None = None,
    epsilon: Number | None = None,
    open_list: bool = False,
    discover: bool = False,
    max_bytes: Number | None = None,
    params: ParamsInput | None = None,
    output: Source | None = None,
) -> Result:
    """Choose parameters under ceilings on the loss, or judge given `params`, for that many `candidates`.

    Repeated reports need `epsilon_one` and `epsilon_infinity`; a one-time collection needs `epsilon`.
    With `clients` the result has the detection limit, and with `share` the clients needed, as `n`.
    `open_list` says that candidates may be added after collection, which rules out Basic RAPPOR.
    `discover` plans for finding values of up to `max_bytes` with no list.
    """
    size = None if clients is None else parse_whole(clients, "clients", 1, MAX_CLIENTS)
    goal = None if share is None else parse_within(share, "share", 0, 1)
    if size is None and goal is None:
        raise InputError(
            "give the number of clients (--clients), the smallest share that matters (--share) or both"
        )
    if (params is None) == (epsilon is None and epsilon_one is None and epsilon_infinity is None):
        raise InputError(
            "give --epsilon-one and --epsilon-infinity for repeated reports, --epsilon for a one-time "
            "collection, or else --params to judge a file"
        )
    if max_bytes is not None and (not discover or params is not None):
        raise InputError("--max-bytes goes with --discover, when the planner chooses the parameters")
    refuse_overwrite(output, params if isinstance(params, str | os.PathLike) else None)
    given = None if params is None else load_params(params)
    if given is not None and (given.is_basic or given.is_yes_no):
        candidates = given.k
    count = _count_candidates(USUAL_CANDIDATES if discover and candidates is None else candidates)

    def choose(size: int | None) -> Params:
        ceilings = _read_ceilings(epsilon, epsilon_one, epsilon_infinity)
        if discover:
            limit = DEFAULT_MAX_BYTES if max_bytes is None else max_bytes
            return choose_tree_params(ceilings, parse_whole(limit, "max bytes", 1, MOST_MAX_BYTES))
        if size is None and goal is not None:
            size = Forecast(choose(10**6), count).count_clients(goal)  # the layout hardly changes the answer
        return choose_params(size or MAX_CLIENTS, count, *ceilings, open_list)

    chosen = given or choose(size)
    if discover and chosen.hash != "tree":
        raise InputError(f"--discover needs hash tree, but the parameters say {chosen.hash}")
    if output is not None:
        write_text(output, format_params(chosen))
    if discover:
        return present_discovery_plan(chosen, size, goal, count)
    needed = None if goal is None else Forecast(chosen, count).count_clients(goal)
    if given is None and goal is not None and size is not None and (needed is None or needed > size):
        needed = Forecast(choose(None), count).count_clients(goal)  # more clients allow more cohorts
    return _present(Forecast(chosen, count), size or needed or MAX_CLIENTS, goal, needed)


def _count_candidates(candidates: Number | None) -> int:
    if candidates is None:
        raise InputError("say how many values you will look for (--candidates N)")
    return parse_whole(candidates, "candidates", 1, MAX_CANDIDATES)


def read_epsilon(value: Number, name: str) -> float:
    return parse_within(value, name, LEAST_EPSILON, MOST_EPSILON)


def _read_ceilings(
    once: Number | None, one: Number | None, lifetime: Number | None
) -> tuple[float, float | None]:
    if once is not None and one is None and lifetime is None:
        return read_epsilon(once, "epsilon"), None
    if once is None and one is not None and lifetime is not None:
        return read_epsilon(one, "epsilon one"), read_epsilon(lifetime, "epsilon infinity")
    raise InputError(
        "repeated reports need both --epsilon-one and --epsilon-infinity; a one-time collection, only "
        "--epsilon"
    )


def _present(forecast: Forecast, size: int, share: float | None, needed: int | None) -> Result:
    params, limit = forecast.params, forecast.detection_limit(size)
    data: dict[str, Any] = {
        "params": params.canonical(),
        "variant": params.variant,
        "privacy": {"epsilon_one": params.epsilon_one, "epsilon_infinity": params.epsilon_infinity},
        "clients": size,
        "candidates": forecast.candidates,
        "std_error": forecast.std_error(size),
        "detection_limit": limit,
        "learnable_values": forecast.count_learnable(size, POWER),
        "learnable_values_at_half_power": forecast.count_learnable(size, 0.5),
        "share": share,
        "n": needed,
        "reachable": limit <= (share or 1),
    }
    facts = {
        "parameters": str(params),
        "ε of one report": format_epsilon(params.epsilon_one),
        "ε of one value, for ever": "one report only"
        if params.is_one_time
        else format_epsilon(params.epsilon_infinity),
        "clients": f"{size:,}",
        "standard error of a share": percent(data["std_error"]),
        "detection limit": percent(limit),
    }
    sizes = np.geomspace(max(size / 100, 1), size * 100, 25).tolist()
    lines = {"detected 80% of the time": [min(forecast.detection_limit(n), 1) for n in sizes]}
    if share is not None:
        lines["the share that matters"] = [share] * len(sizes)
    chart = LineChart(
        "Detection limit", sizes, lines, "Clients", "Share", percent=True, log_x=True, log_y=True
    )
    return Result(
        title=f"Plan for {params.variant} with {count_of(forecast.candidates, 'candidate')}",
        sentence=_state(data),
        data=data,
        tables=[Table.of_facts(facts)],
        charts=[chart],
        notes=[*_explain(forecast, data), *_suggest_k_ary(forecast, size)],
        warnings=_warn(forecast, size),
        methods=_METHODS,
    )


def _state(data: dict[str, Any]) -> str:
    share, needed, limit = data["share"], data["n"], data["detection_limit"]
    sees = f"{data['clients']:,} clients detect " + (
        f"a value held by {percent(limit)}, {POWER:.0%} of the time." if limit <= 1 else "nothing."
    )
    if data["reachable"]:
        return (
            sees
            if needed in (None, data["clients"])
            else f"{sees} For {percent(share)}, {needed:,} are enough."
        )
    if share is None:
        return f"Out of reach: {sees}"
    takes = "No number of clients is enough for" if needed is None else f"It takes {needed:,} to detect"
    return (
        f"Out of reach: {sees} {takes} {percent(share)}. Allow a larger ε, or look for fewer or commoner "
        "values."
    )


def _explain(forecast: Forecast, data: dict[str, Any]) -> list[str]:
    params = forecast.params
    if params.is_yes_no:
        return ["The one bit answers a yes/no question."]
    kind = (
        "Basic RAPPOR gives each value its own bit, so the list is fixed before collection. To add "
        "candidates later, plan with --open-list."
        if params.is_basic
        else f"Values are hashed, so candidates can change after collection. A cohort holds about "
        f"{data['clients'] // params.m:,} clients."
    )
    learning = (
        f"Limit on learning: at most {data['learnable_values']:,} equally common values can each be detected "
        f"{POWER:.0%} of the time, or {data['learnable_values_at_half_power']:,} half of the time."
    )
    return [kind, learning]


def _suggest_k_ary(forecast: Forecast, clients: int) -> list[str]:
    params, count = forecast.params, max(forecast.candidates, 2)
    if not params.is_one_time or count > MAX_CATEGORIES or math.isinf(params.epsilon_one):
        return []
    odds = math.exp(params.epsilon_one)
    error = math.sqrt((odds + count - 2) / clients) / (odds - 1)
    if error >= forecast.std_error(clients):
        return []
    truth = format_fraction(1 - round_up((count - 1) / (odds + count - 1)))
    return [
        f"Plain randomized response would do better at this ε, if everyone holds one of the {count} values: "
        f"the design k-ary:truth={truth} has a standard error of {percent(error)}."
    ]


def _warn(forecast: Forecast, clients: int) -> list[str]:
    params, warnings = forecast.params, []
    if params.m > 1 and clients < SMALLEST_COHORT * params.m:
        warnings.append(f"Cohorts of under {SMALLEST_COHORT:,} clients help to single people out. Lower m.")
    if not (params.is_basic or params.is_yes_no) and is_crowded(params, params.m, forecast.candidates):
        warnings.append("These k and m cannot tell so many candidates apart, so the figures are too hopeful.")
    return warnings
