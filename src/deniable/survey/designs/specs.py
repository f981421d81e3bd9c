"""Every design that can be analysed, from a spec such as `warner:p=0.7` or from a TOML file."""

import csv
import os
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from deniable.files.sources import place_error
from deniable.mechanisms.arguments import argument
from deniable.mechanisms.channel import NO_YES, Channel, Procedure
from deniable.mechanisms.designs import MAX_CATEGORIES, build_channel, parse_spec, read_name
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.exact import parse_fraction, parse_probability
from deniable.survey.designs.base import Design
from deniable.survey.designs.catalogue import FAMILIES
from deniable.survey.designs.families import DIRECT_NUMBER, OneChannel

# A mapping holds what a TOML file would.
DesignSpec = str | os.PathLike[str] | Mapping[str, object] | Channel | Design
Categories = str | Sequence[str] | None  # as a list, or separated by commas


def load_design(spec: DesignSpec | None, categories: Categories = None) -> Design:
    """The design that a spec, a `.toml` path or a mapping describes."""
    if isinstance(spec, Design):
        return spec
    if isinstance(spec, Channel):
        return OneChannel.of(spec)
    labels = None if categories is None else split_list(categories)
    if isinstance(spec, Mapping):
        return _from_settings(spec, labels)
    if not isinstance(spec, str | os.PathLike):
        raise InputError(f"say how the answers were randomized, as in {argument('design', 'two-coin')}")
    if isinstance(spec, str) and not spec.lower().endswith(".toml"):
        return load_spec(spec, labels)
    from deniable.files.toml import read_toml  # slow to load

    settings = read_toml(spec)
    try:
        return _from_settings(settings, labels)
    except InputError as error:
        raise place_error(spec, error) from None


def load_channel(spec: DesignSpec, categories: Categories = None) -> Channel:
    """As `load_design`, for work that needs one table of P(report | truth)."""
    return load_design(spec, categories).channel


def load_spec(text: str, categories: Sequence[str] | None = None) -> Design:
    """As `load_design`, for text that must not name a file, such as a cell of the data."""
    spec = parse_spec(text, categories)
    if spec.name in FAMILIES:
        return FAMILIES[spec.name](spec.text, *spec.numbers)
    return OneChannel.of(build_channel(spec))


def match_direct(design: Design) -> Design:
    """The same question, asked directly."""
    return DIRECT_NUMBER if design.is_numeric else load_spec("direct", design.truths)


def split_list(given: str | Sequence[object]) -> list[str]:
    """Several items are taken whole. One is split at its commas, except those inside double quotes."""
    items = [given] if isinstance(given, str) else [*map(str, given)]
    if len(items) == 1:
        try:
            (items,) = csv.reader(items, skipinitialspace=True, strict=True)
        except csv.Error:
            raise InputError(f'write the list {items[0][:40]!r} on one line, as in a,"b, or c",d') from None
    return [item.strip() for item in items]


def _from_settings(given: Mapping[str, object], categories: Sequence[str] | None) -> Design:
    settings: dict[str, Any] = {str(key).lower(): value for key, value in given.items()}
    name = str(settings.pop("design", "custom" if "table" in settings else ""))
    if not name:
        raise InputError('name the design, as in design = "forced", or give a [table]')
    if "categories" in settings:
        listed = [str(label) for label in _take_list(settings, "categories")]
        if categories is not None and list(categories) != listed:
            raise InputError(f"the design lists its own categories, so leave {argument('categories')} out")
        categories = listed
    if ":" in name and not settings:
        return load_spec(name, categories)
    name = read_name(name)
    if name == "custom":
        channel = _from_table(settings, categories)
        if settings:
            raise InputError(f"custom has no setting {next(iter(settings))[:40]!r}")
        return OneChannel.of(channel)
    in_order = _take_chances(settings, "forced") if "forced" in settings else []
    if "values" in settings:
        settings |= _take_moments(settings)
    elif "probabilities" in settings:
        settings |= {f"p{i}": p for i, p in enumerate(_take_chances(settings, "probabilities"), 1)}
    named = (f"{key}={value}" for key, value in settings.items())
    return load_spec(f"{name}:" + ",".join([*map(str, in_order), *named]), categories)


def _take_list(settings: dict[str, Any], key: str) -> list[Any]:
    values = settings.pop(key, None)
    if not isinstance(values, list | tuple) or not 1 <= len(values) <= MAX_CATEGORIES:
        raise InputError(f"{key} must be a list of 1 to {MAX_CATEGORIES} items, in square brackets")
    return list(values)


def _take_chances(settings: dict[str, Any], key: str) -> list[Fraction]:
    return [parse_probability(value, key) for value in _take_list(settings, key)]


def _take_moments(settings: dict[str, Any]) -> dict[str, object]:
    """The mean and standard deviation of a number drawn from `values`."""
    values = [parse_fraction(value, "values") for value in _take_list(settings, "values")]
    even = [Fraction(1, len(values))] * len(values)
    chances = _take_chances(settings, "probabilities") if "probabilities" in settings else even
    if len(chances) != len(values) or sum(chances) != 1 or settings.keys() & {"mean", "sd"}:
        raise InputError("give either mean and sd, or values with one probability each, adding up to 1")
    mean = sum(p * value for p, value in zip(chances, values, strict=True))
    variance = sum(p * (value - mean) ** 2 for p, value in zip(chances, values, strict=True))
    return {"mean": mean, "sd": f"{float(variance) ** 0.5:.12g}"}


def _from_table(settings: dict[str, Any], categories: Sequence[str] | None) -> Channel:
    """Each row is named for its true answer, so a table cannot be read the wrong way round."""
    table = settings.pop("table", None)
    if not isinstance(table, Mapping) or not 2 <= len(table) <= MAX_CATEGORIES:
        raise InputError("[table] needs a line for each true answer, with its probability of each report")
    rows = {
        str(truth): _take_chances({f"table.{truth}": row}, f"table.{truth}") for truth, row in table.items()
    }
    listed = _take_list(settings, "reports") if "reports" in settings else categories or rows
    channel = Channel("custom", tuple(rows), tuple(map(str, listed)), tuple(map(tuple, rows.values())))
    truth_order, report_order = (_no_before_yes(labels) for labels in (channel.truths, channel.reports))
    return Channel(
        "custom",
        tuple(truth_order),
        tuple(report_order),
        tuple(tuple(channel.table[t][r] for r in report_order.values()) for t in truth_order.values()),
        Procedure.CUSTOM,
    )


def _no_before_yes(labels: Sequence[str]) -> dict[str, int]:
    lowered = [label.lower() for label in labels]
    if sorted(lowered) == list(NO_YES):
        return {label: lowered.index(label) for label in NO_YES}
    return {label: position for position, label in enumerate(labels)}
