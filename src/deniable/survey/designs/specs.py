"""Every design that can be analysed, from a spec such as `warner:p=0.7` or from a TOML file."""

import os
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from deniable.files.sources import place_error
from deniable.files.toml import read_toml
from deniable.mechanisms.channel import NO_YES, Channel
from deniable.mechanisms.designs import (
    CHANNEL_NAMES,
    MAX_CATEGORIES,
    canonical_spec,
    parse_channel,
    read_settings,
    unknown_design,
)
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.exact import format_fraction, parse_fraction, parse_probability
from deniable.survey.designs.catalogue import (
    CATALOGUE,
    OTHER_KEYS,
    OTHER_NAMES,
    force_categories,
    mirror_cards,
)
from deniable.survey.designs.families import Design, Scrambled, TwoAnswers, TwoGroup

__all__ = ["Design", "DesignSpec", "Scrambled", "TwoAnswers", "TwoGroup", "load_channel", "load_design"]

DesignSpec = str | os.PathLike[str] | Mapping[str, Any] | Design  # a mapping holds what a TOML file would
Categories = str | Sequence[str] | None  # as a list, or separated by commas

NAMES = (*CHANNEL_NAMES, *CATALOGUE, "christofides", "custom")
_LARGEST_MOMENT = 10**30


def load_design(spec: DesignSpec, categories: Categories = None) -> Design:
    """The design that a spec, a `.toml` path or a mapping describes."""
    if isinstance(spec, Design):
        return spec
    labels = categories.split(",") if isinstance(categories, str) else categories
    labels = None if labels is None else [str(label).strip() for label in labels]
    if isinstance(spec, Mapping):
        return _from_settings(spec, labels)
    if not isinstance(spec, str | os.PathLike):
        raise InputError("say how the answers were randomized with a design such as two-coin")
    if isinstance(spec, str) and not spec.lower().endswith(".toml"):
        return _from_spec(spec, labels)
    settings = read_toml(spec)
    try:
        return _from_settings(settings, labels)
    except InputError as error:
        raise place_error(spec, error) from None


def load_channel(spec: DesignSpec, categories: Categories = None) -> Channel:
    """As `load_design`, for work that needs one table of P(report | truth)."""
    design = load_design(spec, categories)
    if not isinstance(design, Channel):
        raise InputError(
            f"{design.spec} cannot be used here: it is not one table of answers and their chances"
        )
    return design


def name_design(design: Design) -> str:
    return design.spec.partition(":")[0]


def _read_name(text: str) -> str:
    name = text.strip().lower().replace("_", "-")
    name = OTHER_NAMES.get(name, name)
    if name not in NAMES:
        raise unknown_design(name, NAMES)
    return name


def _from_spec(spec: str, categories: Sequence[str] | None) -> Design:
    name, _, text = spec.partition(":")
    name = _read_name(name)
    pairs = [setting.partition("=") for setting in text.split(",") if setting.strip()]
    text = ",".join(
        f"{OTHER_KEYS.get(name, {}).get(k.strip().lower(), k)}={number}" for k, _, number in pairs
    )
    if name == "forced" and categories is not None:
        keys = [category.lower() for category in categories]
        forced = read_settings(name, text, keys, {})
        return force_categories(canonical_spec(name, forced), categories, [forced[key] for key in keys])
    if name in CHANNEL_NAMES:
        return parse_channel(f"{name}:{text}", categories)
    if name == "custom":
        raise InputError("custom needs a table: save it in a TOML file, and pass --design FILE.toml")
    if categories is not None:
        raise InputError(f"{name} takes no categories; use k-ary, forced or a custom table for several")
    if name == "christofides":
        cards = read_settings(name, text, [f"p{card + 1}" for card in range(max(2, len(pairs)))], {})
        return mirror_cards(canonical_spec(name, cards), list(cards.values()))
    entry = CATALOGUE[name]
    numbers = read_settings(name, text, entry.keys.split(), entry.defaults, _parse_setting)
    shown = {key: format_fraction(x) if _is_amount(key) else x for key, x in numbers.items()}
    return entry.build(canonical_spec(name, shown), *numbers.values())


def _is_amount(key: str) -> bool:
    return any(word in key for word in ("mean", "sd", "draws"))


def _parse_setting(text: str, name: str) -> Fraction:
    key = name.rpartition(" ")[2]
    if not _is_amount(key):
        return parse_probability(text, name)
    number = parse_fraction(text, name)
    if abs(number) > _LARGEST_MOMENT or (number < 0 and "mean" not in key):
        raise InputError(f"{name} cannot be {text}")
    return number


def _from_settings(given: Mapping[str, Any], categories: Sequence[str] | None) -> Design:
    settings = {str(key).lower(): value for key, value in given.items()}
    name = str(settings.pop("design", "custom" if "table" in settings else ""))
    if not name:
        raise InputError('name the design, as in design = "forced", or give a [table]')
    if "categories" in settings:
        listed = [str(label) for label in _take_list(settings, "categories")]
        if categories is not None and list(categories) != listed:
            raise InputError("the design lists its own categories, so leave --categories out")
        categories = listed
    if ":" in name and not settings:
        return _from_spec(name, categories)
    name = _read_name(name)
    if name == "custom":
        design = _from_table(settings, categories)
    elif name == "forced" and "forced" in settings:
        chances = _take_chances(settings, "forced")
        design = force_categories(f"forced:{','.join(map(str, chances))}", categories or (), chances)
    else:
        if name == "christofides" and "probabilities" in settings:
            settings |= {f"p{i + 1}": p for i, p in enumerate(_take_chances(settings, "probabilities"))}
        if "values" in settings:
            settings |= _take_moments(settings)
        return _from_spec(f"{name}:" + ",".join(f"{k}={v}" for k, v in settings.items()), categories)
    if settings:
        raise InputError(f"{name} has no setting {next(iter(settings))[:40]!r}")
    return design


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
        raise InputError("[table] needs a line for each true answer, with its chance of each report")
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
    )


def _no_before_yes(labels: Sequence[str]) -> dict[str, int]:
    lowered = [label.lower() for label in labels]
    if sorted(lowered) == list(NO_YES):
        return {label: lowered.index(label) for label in NO_YES}
    return {label: position for position, label in enumerate(labels)}
