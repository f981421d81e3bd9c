"""The page that a respondent sees."""

import asyncio
import math
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from deniable.collector.api.requests import get_address, get_collector
from deniable.collector.errors import NotFound, Refusal
from deniable.collector.statement import write_statement
from deniable.collector.storage.catalog import Collection
from deniable.collector.uploads import Upload
from deniable.collector.wording import STEPS_PREFIX, Wording
from deniable.mechanisms.channel import Channel
from deniable.mechanisms.collection.definition import Definition, DesignQuestion
from deniable.mechanisms.collection.periods import ONCE
from deniable.mechanisms.designs import parse_channel
from deniable.mechanisms.errors import InputError
from deniable.rappor.risk.attackers import bound_belief
from deniable.survey.designs.instructions import write_instructions
from deniable.web.pages import Form, get_text, render

DONE = "done"
_COOKIE_SECONDS = 365 * 86_400

router = APIRouter()


@dataclass(frozen=True)
class Item:
    """A question as the page shows it."""

    question: DesignQuestion
    labels: list[str]
    reveals: str
    steps: list[str]  # empty if it is asked directly, or if no coin or die can make its chances


@dataclass(frozen=True)
class Page:
    say: Wording
    items: list[Item]
    practice: Channel
    practice_steps: list[str]
    practice_answers: list[str]

    @property
    def has_own_mode(self) -> bool:
        return all(item.steps or item.question.is_direct for item in self.items)


def has_page(definition: Definition) -> bool:
    return all(isinstance(question, DesignQuestion) for question in definition.questions.values())


@lru_cache(64)
def _lay_out(definition: Definition, _order: tuple[str, ...]) -> Page:
    say, items, practice = Wording(definition.page.wording), [], None
    for question in definition.questions.values():
        assert isinstance(question, DesignQuestion)
        channel, steps = question.channel, []
        with suppress(InputError):
            steps = list(write_instructions(channel).steps)
            practice = practice or (channel if channel.is_yes_no else None)
        if not question.is_direct and (own := say.texts.get(STEPS_PREFIX + question.name)):
            steps = own.strip().splitlines()
        labels = list(question.categories or (say("no"), say("yes")))
        items.append(Item(question, labels, _explain(channel, say), steps))
    practice = practice or parse_channel("two-coin")
    instructions = write_instructions(practice)
    answers = [
        say("practice_rule", when=x.when, sent=say(x.reports[1])) for x in instructions.rules if x.reports
    ]
    own_steps, own_answers = (say(key).strip().splitlines() for key in ("practice_steps", "practice_answers"))
    return Page(say, items, practice, own_steps or list(instructions.steps), own_answers or answers)


def _explain(channel: Channel, say: Wording) -> str:
    low, *_, high = sorted(100 - 100 * row[place] for place, row in enumerate(channel.table))
    changed = "–".join(f"{float(chance):.3g}%" for chance in dict.fromkeys((low, high)))
    belief = math.ceil(round(1000 * bound_belief(0.5, channel.epsilon), 6)) / 10
    return say("reveals_text", changed=changed, belief=f"{belief:g}%")


async def _find_survey(request: Request, name: str) -> Collection:
    collector = get_collector(request)
    collector.limiter.spend(get_address(request))
    collection = await collector.find_recent(name)
    if not has_page(collection.definition):
        raise NotFound(f"{name} is answered by software, so it has no survey page")
    return collection


def _name_cookie(collection: Collection) -> str:
    return f"deniable-{collection.id}-{collection.definition.fingerprint[:16]}"


def _remember(request: Request, response: Response, collection: Collection, value: str) -> Response:
    """The cookie holds this browser's report id until it has answered, so that going back cannot
    count twice.
    """
    is_secure, path = request.url.scheme == "https", f"/s/{collection.name}"
    response.set_cookie(
        _name_cookie(collection), value, _COOKIE_SECONDS, path=path, secure=is_secure, samesite="lax"
    )
    return response


def _show(request: Request, collection: Collection, problem: str = "") -> Response:
    definition, remembered = collection.definition, request.cookies.get(_name_cookie(collection), "")
    page = _lay_out(definition, tuple(definition.questions))
    if remembered != DONE and not re.fullmatch("[0-9a-f]{32}", remembered):
        remembered = secrets.token_hex(16)
    state = "thanks" if remembered == DONE else "closed" if collection.closed else "open"
    settings = {
        "definition": definition.canonical(),
        "cookie": _name_cookie(collection),
        "reportId": remembered,
        "state": state,
        "practice": [str(chance) for chance in page.practice.yes_rates],
        "words": page.say.texts,
    }
    values = {"definition": definition, "page": page, "say": page.say, "state": state, "settings": settings}
    values["has_just_sent"] = state == "thanks" and "sent" in request.query_params
    response = render("survey.html", 400 if problem else 200, **values, report_id=remembered, problem=problem)
    response.headers["Cache-Control"] = "private, no-cache"  # without cookies, history still keeps the id
    return _remember(request, response, collection, remembered)


@router.get("/s/{name}")
async def show_survey(request: Request, name: str) -> Response:
    return await asyncio.to_thread(_show, request, await _find_survey(request, name))


@router.post("/s/{name}")
async def take_own_answers(request: Request, name: str, form: Form) -> Response:
    """Answers that the respondent randomized with their own coin or die."""
    collection = await _find_survey(request, name)
    definition = collection.definition
    if request.cookies.get(_name_cookie(collection)) != DONE:
        answers = {}
        for question in definition.questions.values():
            assert isinstance(question, DesignQuestion)
            labels = {str(place): label for place, label in enumerate(question.channel.reports)}
            if chosen := get_text(form, f"answer-{question.name}"):
                answers[question.name] = labels.get(chosen, "")
        if not answers or (definition.epsilon_one and not get_text(form, "confirm")):
            return _show(request, collection, "unconfirmed" if answers else "unanswered")
        report = {"id": get_text(form, "id"), "period": ONCE, "answers": answers}
        receipt = await get_collector(request).accept(
            collection, Upload(get_text(form, "fingerprint"), [report], 1024)
        )
        if receipt.rejected:
            closed = receipt.rejected[0]["reason"] == "closed"
            raise Refusal(
                Wording(definition.page.wording)("closed") if closed else "the form is not this survey's"
            )
    return _remember(request, RedirectResponse(f"/s/{name}?sent", 303), collection, DONE)


@router.get("/s/{name}/privacy")
async def show_statement(request: Request, name: str) -> Response:
    collector = get_collector(request)
    collector.limiter.spend(get_address(request))
    return render("statement.html", result=write_statement((await collector.find_recent(name)).definition))
