"""The forms in which the RAPPOR functions take their arguments: a file, or the thing itself."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from deniable.bulk.bits import Reports
from deniable.bulk.candidate_map import CandidateMap, hash_candidates
from deniable.bulk.counts import Counts
from deniable.files.rappor.counts import read_counts
from deniable.files.rappor.maps import read_candidates, read_map
from deniable.files.rappor.params import read_params
from deniable.files.sources import Source, place_error
from deniable.mechanisms.arguments import argument
from deniable.mechanisms.errors import InputError
from deniable.mechanisms.rappor.params import Params
from deniable.rappor.decoding.sample import Sample, add_counts
from deniable.rappor.encoding.result import Encoded
from deniable.report.result import Caveat
from deniable.stats.pooling import measure_overlap

__all__ = ["Counts", "Params"]


class Frame(Protocol):
    """A pandas or polars DataFrame, an Arrow table or a NumPy array."""

    @property
    def shape(self) -> tuple[int, ...]: ...


ParamsInput = Params | Source
CandidatesInput = Source | Iterable[str]
MapInput = CandidateMap | Source
_Counts = Counts | Source | Frame | Sequence[Sequence[int]]
CountsInput = _Counts | Sequence[_Counts]
_Reports = Encoded | Reports | Source | Frame | Mapping[str, Iterable[object]]
ReportsInput = _Reports | Sequence[_Reports]

_Option = TypeVar("_Option", bound=str)


def parse_option(name: str, given: _Option, options: Sequence[_Option]) -> _Option:
    """The option that `given` spells, in any case."""
    for option in options:
        if option.lower() == str(given).lower():
            return option
    raise InputError(f"{argument(name)} must be {' or '.join(options)}, not {given!r}")


def list_paths(*inputs: object) -> list[Source]:
    """Those of the arguments, or of their items, that name files."""
    given = [x for item in inputs for x in (item if isinstance(item, list | tuple) else [item])]
    return [x for x in given if isinstance(x, str | os.PathLike)]


def load_params(params: ParamsInput, candidates: CandidatesInput | None = None) -> Params:
    """Basic RAPPOR takes the meaning of its bits from `candidates`, where they are given."""
    loaded = params if isinstance(params, Params) else read_params(params)
    if candidates is None or not loaded.is_basic or loaded.values is not None:
        return loaded
    values = load_candidates(candidates)
    return loaded.with_values(values if len(values) == loaded.k else [value for value in values if value])


def load_candidates(candidates: CandidatesInput) -> list[str]:
    """The lines of a file, or the given strings exactly as they are."""
    return read_candidates(candidates) if isinstance(candidates, str | os.PathLike) else list(candidates)


def load_map(
    params: Params, candidates: CandidatesInput | None = None, map: MapInput | None = None
) -> CandidateMap:
    """A map that is given, or one hashed from the candidates. Yes/no and listed values need neither."""
    if candidates is not None and map is not None:
        raise InputError(f"give {argument('map')} or {argument('candidates')}, not both")
    if isinstance(map, CandidateMap):
        if (map.k, map.m) != (params.k, params.m):
            raise InputError(f"the map is for k = {map.k} and m = {map.m}, unlike the parameters ({params})")
        return map
    if map is not None:
        return read_map(map, params)
    if params.is_basic and params.values is None and candidates is not None:
        params, candidates = load_params(params, candidates), None
    if candidates is None and params.values is None and not params.is_yes_no:
        raise InputError(f"name the values to look for, with {argument('candidates')} or {argument('map')}")
    names = params.values or () if candidates is None else load_candidates(candidates)
    return hash_candidates(names, params)


def load_sample(
    params: Params,
    counts: CountsInput | None,
    reports: ReportsInput | None,
    same_clients: bool,
    fold_cohorts: bool = False,
) -> tuple[Sample, tuple[Caveat, ...]]:
    """All the counts or reports, with a warning if their parts seem to hold the same clients unannounced."""
    if counts is not None and reports is None:
        is_list = isinstance(counts, list | tuple) and all(map(_is_table, counts))
        given: list[Any] = [*counts] if is_list else [counts]  # type: ignore[misc]
        refuse_repeats(list_paths(given))
        parts = (_load_counts(part, params, fold_cohorts) for part in given)
    elif counts is None and reports is not None:
        from deniable.rappor.summation import list_parts, sum_reports

        parts = (sum_reports(part, params) for part in list_parts(reports))
    else:
        raise InputError(f"give either {argument('counts')} or {argument('reports')}")
    total, sizes = add_counts(parts)
    if same_clients and len(sizes) > 1 and params.is_one_time:
        raise InputError(f"with {params.variant} a client reports once only, so there are no periods to pool")
    if same_clients:
        return Sample(params, total, len(sizes), measure_overlap(sizes)), ()
    warning = Caveat(
        "same-clients",
        "These counts seem to come from the same clients: their cohorts' sizes are too alike for chance. A "
        "client's reports share its permanent noise, so the intervals are too narrow. Pass "
        f"{argument('same_clients', True)} to allow for that.",
    )
    return Sample(params, total), (warning,) if _are_too_alike(sizes) else ()


def _is_table(item: Any) -> bool:
    """Not a row of one."""
    return isinstance(item, Counts | str | os.PathLike) or np.ndim(item) == 2


def _load_counts(counts: Any, params: Params, fold_cohorts: bool) -> Counts:
    if isinstance(counts, str | os.PathLike):
        return read_counts(counts, params, fold_cohorts)
    loaded = counts if isinstance(counts, Counts) else Counts(counts)
    loaded.require_fit(params)
    return loaded


def _are_too_alike(sizes: NDArray[np.int64]) -> bool:
    """A client keeps its cohort, so the same clients give the same uneven cohorts in every period."""
    if len(sizes) < 2 or sizes.shape[1] < 2 or not sizes.sum(axis=1).all() or not sizes.sum(axis=0).all():
        return False
    if np.ptp(sizes, axis=1).max() <= 1:  # a simulator dealt the cohorts out in turn
        return False
    from scipy.special import chdtr

    expected = np.outer(sizes.sum(axis=1), sizes.sum(axis=0) / sizes.sum())
    return bool(
        chdtr((len(sizes) - 1) * (sizes.shape[1] - 1), ((sizes - expected) ** 2 / expected).sum()) < 1e-4
    )


def refuse_repeats(sources: Iterable[Source]) -> None:
    """A file counted twice would narrow every interval for no reason."""
    seen = set()
    for source in sources:
        if (path := os.path.realpath(source)) in seen:
            raise place_error(source, "is named twice, so its reports would count twice")
        seen.add(path)
