"""The collector's half of each question kind. Nothing outside this package asks which kind a question is."""

from typing import Any

from deniable.collector.kinds.base import Kind
from deniable.collector.kinds.design import DesignKind
from deniable.collector.kinds.rappor import RapporKind
from deniable.mechanisms.collection.definition import DesignQuestion, Question, RapporQuestion

_KINDS: dict[type, type[Kind[Any]]] = {DesignQuestion: DesignKind, RapporQuestion: RapporKind}


def kind_of(question: Question) -> Kind[Any]:
    return _KINDS[type(question)](question)
