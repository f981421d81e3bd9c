"""What a set of RAPPOR parameters lets each kind of attacker learn, in plain words."""

import math
from typing import Any

import numpy as np

from deniable.mechanisms.epsilon import format_epsilon, total_up
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.exact import Number, parse_probability, parse_whole
from deniable.mechanisms.rappor.params import MAX_LINKED_REPORTS, Params
from deniable.rappor.inputs import ParamsInput, load_params
from deniable.rappor.risk import attackers
from deniable.report.charts import LineChart
from deniable.report.formats import count_of, percent
from deniable.report.table import Column, Table
from deniable.report.untyped import Result

MAX_REPEATS, MAX_CLIENTS = 10_000, 10**12

_EPSILON = Column("ε", "epsilon", format_epsilon)
_METHODS = (
    "Privacy losses are computed from the exact probabilities of {variant} ({params}; Erlingsson, Pihur "
    "and Korolova 2014) and rounded up. ε bounds how far any evidence can multiply the odds between two "
    "values: by e^ε. Losses of independently randomized reports add. The guessing rate is that of the "
    "likelihood-ratio rule. Hash collisions are ignored, which favours the attacker."
)


def privacy(
    params: ParamsInput,
    *,
    reports: Number = 10,
    share: Number = "0.1",
    values: Number = 3,
    questions: Number = 2,
    devices: Number = 2,
    clients: Number = 1_000_000,
    fake_clients: Number = 1000,
) -> Result:
    """Explain the risk to someone whose value is held by `share` of the population.

    `reports` is the window that an attacker can link. `values`, `questions` and `devices` are how many of
    each one person has. `fake_clients` join `clients` honest ones to move an estimate.
    """
    params = load_params(params)
    window = parse_whole(reports, "reports", 1, MAX_LINKED_REPORTS)
    exact_prior = parse_probability(share, "share")
    if exact_prior in (0, 1):
        raise InputError("share must be above 0 and below 1: nothing can change a certainty")
    prior = float(exact_prior)
    seen = [_watch(params, prior, count) for count in (*sorted({1, window}), None)]
    repeats = {"values": values, "questions": questions, "devices": devices}
    totals = _add_up(
        params, prior, {name: parse_whole(x, name, 1, MAX_REPEATS) for name, x in repeats.items()}
    )
    fakes = _poison(
        params,
        prior,
        parse_whole(clients, "clients", 1, MAX_CLIENTS),
        parse_whole(fake_clients, "fake clients", 0, MAX_CLIENTS),
    )
    targeting = {
        "share": prior,
        "posterior": attackers.compute_posterior(params, exact_prior),
        "holders_showing_all": float(attackers.compute_exposure(params)),
        "holders_showing_none": float(attackers.compute_concealment(params)),
    }
    belief = Column(f"a {percent(prior)} belief can reach", "belief_at_most", percent)
    guess = Column("picks right of two", "guessing_rate", percent)
    return Result(
        title=f"Privacy of {params.variant} ({params})",
        sentence=_summarize(seen[0], seen[-1], prior),
        data={
            "epsilon_one": params.epsilon_one,
            "epsilon_infinity": params.epsilon_infinity,
            "epsilon_after": params.epsilon_after(window),
            "reports": window,
            "posterior": targeting["posterior"],
            "attackers": seen,
            "targeting": targeting,
            "totals": totals,
            "fake_clients": fakes,
        },
        rows_key="attackers",
        tables=[
            Table(
                [Column("an attacker who sees", "sees"), _EPSILON, belief, guess], seen, "One unchanged value"
            ),
            Table([Column("unlimited reports from", "case"), _EPSILON, belief], totals, "Losses add up"),
        ],
        charts=[_chart_belief(params, prior, window)],
        notes=[*_explain_linking(params), _explain_targeting(targeting), _explain_fakes(fakes, prior)],
        warnings=_warn(params),
        methods=_METHODS.format(variant=params.variant, params=params),
    )


def _watch(params: Params, prior: float, reports: int | None) -> dict[str, Any]:
    epsilon = params.epsilon_infinity if reports is None else params.epsilon_after(reports)
    return {
        "sees": "unlimited reports" if reports is None else count_of(reports, "report", "linked reports"),
        "reports": math.inf if reports is None else reports,
        "epsilon": epsilon,
        "belief_at_most": attackers.bound_belief(prior, epsilon),
        "guessing_rate": attackers.compute_guessing_rate(params, reports),
    }


def _add_up(params: Params, prior: float, repeats: dict[str, int]) -> list[dict[str, Any]]:
    cases = {
        f"a person with {count_of(repeats['values'], 'value')} over time": repeats["values"],
        f"{count_of(repeats['questions'], 'question')} on one fact": repeats["questions"],
        f"{count_of(repeats['devices'], 'device')}, each with its own secret": repeats["devices"],
        "all of these at once": math.prod(repeats.values()),
    }
    rows = []
    for case, times in cases.items():
        epsilon = total_up([params.epsilon_infinity], times)
        rows.append(
            {"case": case, "epsilon": epsilon, "belief_at_most": attackers.bound_belief(prior, epsilon)}
        )
    return rows


def _poison(params: Params, share: float, clients: int, fakes: int) -> dict[str, Any]:
    down, up = attackers.compute_fake_shift(params, share, clients, fakes)
    return {"clients": clients, "fakes": fakes, "shift_down": down, "shift_up": up}


def _summarize(one: dict[str, Any], unlimited: dict[str, Any], prior: float) -> str:
    start = (
        f"Someone who is {percent(prior)} sure of a person's value can be at most "
        f"{percent(one['belief_at_most'])} sure after one report"
    )
    if math.isinf(unlimited["epsilon"]):
        return f"{start}, and can learn it from enough of them."
    return f"{start}, and at most {percent(unlimited['belief_at_most'])} after any number of them."


def _explain_linking(params: Params) -> list[str]:
    notes = ['"Picks right of two" is how often the best guess between two equally likely values is right.']
    if not params.is_one_time and (window := attackers.find_window(params)):
        notes.append(
            f"Linking: {count_of(window, 'report')} from one client can reveal 95% of the lifetime ε. "
            "Someone who links reports can also see whether and when the value changed; small cohorts make "
            "that easier."
        )
    return notes


def _explain_targeting(targeting: dict[str, Any]) -> str:
    return (
        f"Targeting: an attacker learns everyone's permanent bits, and looks for a value that "
        f"{percent(targeting['share'])} hold. Of those who show all its bits, "
        f"{percent(targeting['posterior'])} hold it. Of its holders, "
        f"{percent(targeting['holders_showing_all'])} show all its bits and "
        f"{percent(targeting['holders_showing_none'])} show none."
    )


def _explain_fakes(fakes: dict[str, Any], share: float) -> str:
    return (
        f"Fake clients: {fakes['fakes']:,} among {fakes['clients']:,} honest ones can move an estimate of "
        f"{percent(share)} down to about {percent(share + fakes['shift_down'])} or up to about "
        f"{percent(share + fakes['shift_up'])}. More noise makes each fake weigh more."
    )


def _warn(params: Params) -> list[str]:
    if math.isinf(params.epsilon_one):
        return ["These parameters protect nobody: one report can rule a value out. No encoder accepts them."]
    if params.is_one_time:
        return ["With a single noisy step, each client may send one report only."]
    return []


def _chart_belief(params: Params, prior: float, window: int) -> LineChart:
    counts = np.unique(np.geomspace(1, max(100, window), 40).round()).tolist()
    lines = {
        "after that many reports": [
            attackers.bound_belief(prior, params.epsilon_after(int(n))) for n in counts
        ],
        "after unlimited reports": [attackers.bound_belief(prior, params.epsilon_infinity)] * len(counts),
        "before any report": [prior] * len(counts),
    }
    title = "How sure an attacker can become, at most"
    return LineChart(title, counts, lines, "Linked reports of one value", "Belief", percent=True, log_x=True)
