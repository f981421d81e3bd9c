"""What a set of RAPPOR parameters lets each kind of attacker learn, in plain words."""

import math
from collections.abc import Iterator

import numpy as np

from deniable.mechanisms.arguments import argument
from deniable.mechanisms.epsilon import total_up
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.exact import Number, parse_probability, parse_whole
from deniable.mechanisms.rappor.params import MAX_LINKED_REPORTS, Params
from deniable.rappor.inputs import ParamsInput, load_params
from deniable.rappor.risk import attackers
from deniable.rappor.risk.attackers import bound_belief
from deniable.rappor.risk.result import Attacker, FakeClients, Risk, Targeting, TotalLoss
from deniable.report.formats import count_of, percent
from deniable.report.result import Caveat

MAX_REPEATS = 10_000
MAX_CLIENTS = 10**12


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
) -> Risk:
    """Explain what each kind of attacker can learn about one person, or fake about the population.

    Args:
        params: RAPPOR's parameters, or their file.
        reports: The number of one client's reports that an attacker can link.
        share: The share of the population that holds the value at stake. It is the attacker's prior.
        values: The number of distinct values that one person reports over time.
        questions: The number of questions that reveal the same fact.
        devices: The number of devices that one person reports from.
        clients: The number of honest clients.
        fake_clients: The number of fake clients that join them to move an estimate.

    Returns:
        The privacy loss against each attacker, and what it means for that attacker's beliefs.

    Examples:
        >>> from deniable.rappor import Params
        >>> risk = privacy(Params(k=128, h=2, m=16, p=0.5, q=0.75, f=0.5), reports=5)
        >>> [round(attacker.epsilon, 2) for attacker in risk.attackers]
        [1.07, 3.66, 4.39]
    """
    params = load_params(params)
    window = parse_whole(reports, argument("reports"), 1, MAX_LINKED_REPORTS)
    prior = float(parse_probability(share, argument("share")))
    if prior in (0, 1):
        raise InputError(f"{argument('share')} must be above 0 and below 1: nothing can change a certainty")
    values, questions, devices = (
        parse_whole(count, argument(name), 1, MAX_REPEATS)
        for name, count in (("values", values), ("questions", questions), ("devices", devices))
    )
    cases = {
        f"a person with {count_of(values, 'value')} over time": values,
        f"{count_of(questions, 'question')} on one fact": questions,
        f"{count_of(devices, 'device')}, each with its own secret": devices,
        "all of these at once": values * questions * devices,
    }
    losses = {case: total_up([params.epsilon_infinity], times) for case, times in cases.items()}
    clients = parse_whole(clients, argument("clients"), 1, MAX_CLIENTS)
    fake_clients = parse_whole(fake_clients, argument("fake_clients"), 0, MAX_CLIENTS)
    shifts = attackers.compute_fake_shift(params, prior, clients, fake_clients)
    fakes = FakeClients(clients, fake_clients, *shifts)
    targeting = attackers.compute_targeting(params, prior)
    charted = np.geomspace(1, max(100, window), 40).round().astype(int).tolist()
    return Risk(
        epsilon_one=params.epsilon_one,
        epsilon_infinity=params.epsilon_infinity,
        epsilon_after=params.epsilon_after(window),
        reports=window,
        posterior=targeting.posterior,
        attackers=tuple(_watch(params, prior, count) for count in (*sorted({1, window}), None)),
        targeting=targeting,
        totals=tuple(TotalLoss(case, loss, bound_belief(prior, loss)) for case, loss in losses.items()),
        fake_clients=fakes,
        mechanism=f"{params.variant} ({params})",
        beliefs={count: bound_belief(prior, params.epsilon_after(count)) for count in charted},
        notes=tuple(_explain(params, targeting, fakes)),
        warnings=tuple(_warn(params)),
    )


def _watch(params: Params, prior: float, reports: int | None) -> Attacker:
    sees = count_of(reports, "report", "linked reports") if reports else "unlimited reports"
    epsilon = params.epsilon_after(reports) if reports else params.epsilon_infinity
    guessing_rate = attackers.compute_guessing_rate(params, reports)
    return Attacker(sees, reports or math.inf, epsilon, bound_belief(prior, epsilon), guessing_rate)


def _explain(params: Params, targeting: Targeting, fakes: FakeClients) -> Iterator[str]:
    share = targeting.share
    yield '"Picks right of two" is how often the best guess between two equally likely values is right.'
    if not params.is_one_time and (window := attackers.find_window(params)):
        yield (
            f"Linking: {count_of(window, 'report')} from one client can reveal 95% of the lifetime ε. "
            "Someone who links reports can also see whether and when the value changed; small cohorts make "
            "that easier."
        )
    yield (
        f"Targeting: an attacker learns everyone's permanent bits, and looks for a value that "
        f"{percent(share)} hold. Of those who show all its bits, {percent(targeting.posterior)} hold it. "
        f"Of its holders, {percent(targeting.holders_showing_all)} show all its bits and "
        f"{percent(targeting.holders_showing_none)} show none."
    )
    yield (
        f"Fake clients: {fakes.fakes:,} among {fakes.clients:,} honest ones can move an estimate of "
        f"{percent(share)} down to about {percent(share + fakes.shift_down)} or up to about "
        f"{percent(share + fakes.shift_up)}. More noise makes each fake weigh more."
    )


def _warn(params: Params) -> Iterator[Caveat]:
    if math.isinf(params.epsilon_one):
        text = "These parameters protect nobody: one report can rule a value out. No encoder accepts them."
        yield Caveat("no-protection", text)
    elif params.is_one_time:
        yield Caveat("one-report-only", "With a single noisy step, each client may send one report only.")
