"""The lab: move a slider, and see why it works. Every figure comes from the library."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from fastapi import APIRouter, Depends, Request, Response

from deniable import rappor, survey
from deniable.collector.api.requests import get_address
from deniable.collector.aside import Aside
from deniable.collector.rate_limit import RateLimiter
from deniable.mechanisms.designs import parse_channel
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.exact import parse_whole
from deniable.mechanisms.rappor.encoder import Encoder
from deniable.mechanisms.rappor.params import Params
from deniable.rappor.risk.watching import watch_client
from deniable.report.charts import ESTIMATE, MUTED, TRUTH, Histogram, LineChart
from deniable.report.html import render_data_url
from deniable.survey.estimation.exact_steps import ExactSurvey
from deniable.web.pages import render

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_RESPONDENTS, MOST_BITS, MOST_CHARACTERS = 200, 512, 100
WATCHED = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000)
CROWDS = (10_000, 30_000, 100_000, 300_000, 1_000_000)
_VIEWS_A_MINUTE = 300  # from one address: drawing is slow, and reports must not wait for it

_COINS = {"prevalence": "1", "truth": "2", "respondents": "8", "observed": "4"}
_CLIENT = {
    "value": "68",
    "k": "256",
    "h": "4",
    "f": "0.5",
    "p": "0.5",
    "q": "0.75",
    "watched": "4",
    "secret": "",
}
_CROWD = {"crowd-size": "0"}


def make_limiter() -> RateLimiter:
    return RateLimiter(_VIEWS_A_MINUTE)


async def _limit_views(request: Request) -> None:
    limiter: RateLimiter = request.app.state.lab_limiter
    limiter.forget_idle()
    limiter.spend(get_address(request))


router = APIRouter(dependencies=[Depends(_limit_views)])


@router.get("/lab")
async def show_lab(request: Request, only: str = "") -> Response:
    """With `only`, one part is worked out, for a page that is updating it."""
    given = {
        name: request.query_params.get(name, usual) for name, usual in (_COINS | _CLIENT | _CROWD).items()
    }
    aside: Aside = request.app.state.lab_aside
    return await aside.run(_render_lab, given, only)


def _render_lab(given: dict[str, str], only: str) -> Response:
    given["secret"] = given["secret"][:64] or secrets.token_hex(16)
    parts: dict[str, Callable[[Mapping[str, str]], dict[str, Any]]] = {
        "coins": _toss,
        "client": _watch,
        "crowd": _gather,
    }
    found: dict[str, dict[str, Any] | None] = dict.fromkeys(parts)
    for name in (name for name in parts if only in ("", name)):
        try:
            found[name] = {"problem": "", **parts[name](given)}
        except InputError as error:
            found[name] = {"problem": str(error)}
    return render(
        "lab.html",
        given=given,
        **found,
        watched=WATCHED,
        crowds=[f"{size:,}" for size in CROWDS],
        most_respondents=MOST_RESPONDENTS,
    )


def _toss(given: Mapping[str, str]) -> dict[str, Any]:
    share, truth = (
        Fraction(parse_whole(given[name], f"{name} quarters", 0, 4), 4) for name in ("prevalence", "truth")
    )
    n = parse_whole(given["respondents"], "Respondents", 1, MOST_RESPONDENTS)
    yes = parse_whole(given["observed"], "Observed yes count", 0, n)
    exact = ExactSurvey(parse_channel(f"coin:truth={truth}"), share, n)
    found = {"exact": exact, "truth": truth, "yes": yes, "trade_off": _draw_trade_off(share, n, truth)}
    if exact.gap:
        found["interval"] = survey.estimate(count=f"{yes}/{n}", design=exact.channel).estimates[0]
        found["spread"] = render_data_url(_Spread(exact, yes))
    return found


@dataclass(frozen=True)
class _Spread:
    exact: ExactSurvey
    yes: int
    title: str = "Every estimate that this survey could give"
    height: float = 2.9

    def draw(self, axes: "Axes") -> None:
        counts = range(self.exact.respondents + 1)
        places = [float(self.exact.estimate(count)) for count in counts]
        chances = [100 * float(self.exact.chance_of(count)) for count in counts]
        width = min(0.8 * (places[1] - places[0]), 0.25)
        axes.axvspan(0, 1, color=MUTED, alpha=0.12, label="possible shares")
        axes.bar(places, chances, width, color=ESTIMATE, alpha=0.55)
        axes.bar(places[self.yes], chances[self.yes], width, color=ESTIMATE)
        axes.plot(places[self.yes], chances[self.yes], "v", color=ESTIMATE, label="observed", clip_on=False)
        axes.axvline(float(self.exact.share), color=TRUTH, label="truth")
        axes.set(xlabel="Moment estimate", ylabel="Exact chance, %")
        axes.legend()


@dataclass(frozen=True)
class _TradeOff:
    share: Fraction
    respondents: int
    truth: Fraction
    title: str = "More privacy costs more variance"
    height: float = 2.9

    def draw(self, axes: "Axes") -> None:
        def locate(truth: Fraction) -> tuple[float, float]:
            channel = parse_channel(f"coin:truth={truth}")
            return channel.epsilon, float(ExactSurvey(channel, self.share, self.respondents).variance)

        axes.plot(*zip(*(locate(Fraction(step, 40)) for step in range(8, 39)), strict=True), color=ESTIMATE)
        if 0 < self.truth < 1:
            axes.plot(*locate(self.truth), "o", color=TRUTH, label="your design")
        direct = ExactSurvey(parse_channel("direct"), self.share, self.respondents)
        axes.axhline(float(direct.variance), color=MUTED, linestyle="--", label="asked directly")
        axes.set(xlabel="Privacy loss ε (less is more private)", ylabel="Variance")
        axes.legend()


@lru_cache(64)
def _draw_trade_off(share: Fraction, respondents: int, truth: Fraction) -> str:
    return render_data_url(_TradeOff(share, respondents, truth))


def _watch(given: Mapping[str, str]) -> dict[str, Any]:
    k = parse_whole(given["k"], "k", 2, MOST_BITS)
    params = Params(k, given["h"], 1, given["p"], given["q"], given["f"], "sha256")
    reports = WATCHED[parse_whole(given["watched"], "the reports seen", 0, len(WATCHED) - 1)]
    encoder = Encoder(params, given["secret"].encode(errors="replace").ljust(16))
    seen = watch_client(encoder, given["value"][:MOST_CHARACTERS], WATCHED[-1])
    lines = {
        "of the permanent bits": seen.measure_agreement(seen.permanent).tolist(),
        "of the true Bloom bits": seen.measure_agreement(seen.bloom).tolist(),
    }
    steps = range(1, len(seen.reports) + 1)
    chart = LineChart(
        "Bits that the attacker gets right",
        steps,
        lines,
        "Reports seen",
        "",
        percent=True,
        log_x=True,
        height=2.9,
    )
    average = seen.reports[:reports].mean(axis=0)
    low, high = sorted(map(float, (params.p, params.q)))
    return {
        "params": params,
        "seen": seen,
        "reports": reports,
        "shades": np.rint(4 * ((average - low) / (high - low)).clip(0, 1)).astype(int).tolist(),
        "epsilon": params.epsilon_after(reports),
        "chart": render_data_url(chart),
    }


def _gather(given: Mapping[str, str]) -> dict[str, Any]:
    clients = CROWDS[parse_whole(given["crowd-size"], "the reports", 0, len(CROWDS) - 1)]
    return {"clients": clients, "chart": _draw_crowd(clients)}


@lru_cache(len(CROWDS))
def _draw_crowd(clients: int) -> str:
    params = Params(60, 1, 1, "0.5", "0.75", 0, "index", [str(value) for value in range(20, 80)])
    rows = sorted(
        rappor.simulate(params, clients, shape="normal", seed=0).estimates, key=lambda row: int(row.value)
    )
    labels, shares, lows, highs, truths = (
        [getattr(row, key) for row in rows] for key in ("value", "share", "ci_low", "ci_high", "true_share")
    )
    return render_data_url(
        Histogram(f"Recovered from {clients:,} noisy reports", labels, shares, lows, highs, truths)
    )
