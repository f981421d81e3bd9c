"""The dashboard's form for a new survey: its fields, the definition that they make, and its forecast."""

import re
import secrets
import unicodedata
from dataclasses import dataclass, field, fields
from typing import Any

from starlette.datastructures import FormData

from deniable import survey
from deniable.mechanisms.channel import Channel
from deniable.mechanisms.collection.definition import MAX_QUESTIONS, Definition
from deniable.mechanisms.designs import parse_channel
from deniable.mechanisms.epsilon import format_epsilon
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.exact import parse_within
from deniable.rappor.risk.attackers import bound_belief
from deniable.web.pages import get_text

DESIGNS = {
    "two-coin": "Two coins: chance answers half the time",
    "forced:yes=1/6,no=1/6": "One die: chance answers one time in three",
    "coin:truth=1/3": "Stronger: chance answers two times in three",
    "k-ary:truth=2/3": "Several choices: kept two times in three",
    "direct": "Ask directly, with no protection",
}


@dataclass
class QuestionFields:
    text: str = ""
    design: str = "two-coin"
    spec: str = ""  # any other design
    choices: str = ""
    column: str = ""

    def to_table(self) -> dict[str, Any]:
        categories = [line.strip() for line in self.choices.splitlines() if line.strip()]
        design = self.spec or self.design
        if design.lower().startswith("k-ary") and len(categories) < 2:
            raise InputError("list two or more choices for this design, one a line")
        if categories and not design.lower().startswith(("k-ary", "direct")):
            raise InputError(
                "this design is for yes or no. Clear the choices, or pick the design for several."
            )
        return {"text": self.text, "design": design} | ({"categories": categories} if categories else {})


@dataclass
class SurveyFields:
    title: str = ""
    name: str = ""
    share: str = "20"
    margin: str = "5"
    keep_days: str = "90"
    redirect: str = ""
    questions: list[QuestionFields] = field(default_factory=lambda: [QuestionFields()])

    @classmethod
    def read(cls, form: FormData) -> "SurveyFields":
        def read_question(place: int) -> QuestionFields:
            return QuestionFields(
                *(get_text(form, f"{each.name}-{place}") for each in fields(QuestionFields))
            )

        questions = [read_question(place) for place in range(MAX_QUESTIONS) if f"text-{place}" in form]
        return cls(**{each.name: get_text(form, each.name) for each in fields(cls)[:-1]}, questions=questions)

    def to_definition(self) -> Definition:
        """A question with no text is left out."""
        asked = [question for question in self.questions if question.text]
        questions = {each.column or f"q{place}": each.to_table() for place, each in enumerate(asked, 1)}
        if not asked or len(questions) < len(asked):
            raise InputError("write at least one question, and give no two the same column name")
        plain = unicodedata.normalize("NFKD", self.title.casefold()).encode("ascii", "ignore").decode()
        name = self.name or "-".join(re.findall("[a-z0-9]+", plain))[:64] or f"survey-{secrets.token_hex(3)}"
        table = {
            "name": name,
            "period": "once",
            "keep_reports_days": self.keep_days or 0,
            "questions": questions,
        }
        page = {"redirect": self.redirect} if self.redirect else {}
        return Definition.from_mapping(table | {"page": page} | ({"title": self.title} if self.title else {}))

    def forecast(self, question: QuestionFields) -> str:
        try:
            table = question.to_table()
            channel = parse_channel(table["design"], table.get("categories"))
            share, margin = (
                parse_within(getattr(self, name), name, 0, 100) / 100 for name in ("share", "margin")
            )
            # Of several choices, each is a yes/no question with the same chances.
            one_choice = Channel.yes_no(channel.spec, channel.table[0][1], channel.table[1][1])
            needed = survey.plan(design=one_choice, share=share, margin=margin).n
            if channel.spec != "direct":
                channel.require_noise()
        except InputError as error:
            return f"{str(error)[:1].upper()}{str(error)[1:]}"
        size = f"You need {needed:,} responses for ±{self.margin} points."
        if channel.spec == "direct":
            return f"Not protected. {size}"
        belief = bound_belief(0.5, channel.epsilon)
        return f"ε = {format_epsilon(channel.epsilon)}: an even guess can become {belief:.0%} sure. {size}"
