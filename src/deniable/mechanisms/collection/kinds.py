"""The table of question kinds. A new kind is a file beside this one, a row here, and one in deniable.js."""

from __future__ import annotations

from dataclasses import replace

from ..errors import InputError
from .design import DesignQuestion
from .fields import read_optional_text, read_table
from .question import Question
from .rappor import RapporQuestion

KINDS: tuple[type[Question], ...] = (RapporQuestion, DesignQuestion)


def read_question(name: str, value: object, once: bool) -> Question:
    table = read_table(value, "it")
    named = [each for each in KINDS if each.kind in table]
    if len(named) != 1:
        raise InputError(f"it needs exactly one of the keys {', '.join(each.kind for each in KINDS)}")
    (chosen,) = named
    read_table(table, f"a {chosen.kind} question", ("text", chosen.kind, *chosen.settings))
    return replace(chosen.parse(name, table, once), text=read_optional_text(table, "text"))
