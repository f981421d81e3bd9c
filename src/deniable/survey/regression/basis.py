"""Predictors in coordinates where their origin, units and correlation cannot hinder a fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from deniable.mechanisms.errors import InputError
from deniable.stats.arrays import Floats

_COLLINEAR = 1e-9  # the part of a standardized column that the others must leave unexplained


class FitError(InputError):
    """The data do not determine the model, so there are no numbers to show."""


@dataclass(frozen=True)
class Basis:
    """`columns` is the model matrix times `to_terms`: uncorrelated columns with mean square 1.

    Coefficients θ on `columns` are the coefficients `to_terms @ θ` on the terms.
    """

    names: Sequence[str]
    columns: Floats
    to_terms: Floats
    to_standard: Floats  # the same for terms scaled to mean square 1, whose sizes can be compared

    @classmethod
    def of(cls, matrix: Floats, names: Sequence[str]) -> "Basis":
        rows, width = matrix.shape
        if rows <= width:
            raise FitError(f"{rows:,} rows are too few to fit {width} coefficients")
        centres = np.zeros(width)
        if (matrix[:, 0] == 1).all():
            centres[1:] = np.median(matrix[:: 1 + rows // 1000, 1:], axis=0)
        standard = matrix - centres
        sizes = np.abs(standard).max(axis=0)
        sizes[sizes == 0] = 1
        standard /= sizes  # first by the largest value, so that squares neither overflow nor vanish
        spreads = np.sqrt(np.einsum("ij,ij->j", standard, standard) / rows)
        spreads[spreads == 0] = 1
        standard /= spreads
        triangle = np.linalg.qr(standard, mode="r") / np.sqrt(rows)
        _refuse_collinear(triangle, names)
        to_standard = linalg.solve_triangular(triangle, np.eye(width))
        to_terms = to_standard / (sizes * spreads)[:, None]
        to_terms[0] -= centres @ to_terms
        return cls(names, np.asfortranarray(standard @ to_standard), to_terms, to_standard)

    def name_terms(self, directions: Floats) -> list[str]:
        """The terms that move along the given directions, one to a column."""
        sizes = np.linalg.norm(self.to_standard @ directions, axis=1)
        moving = [name for name, size in zip(self.names, sizes, strict=True) if size > 1e-4 * sizes.max()]
        return [name for name in moving if name != "Intercept"] or moving


def _refuse_collinear(triangle: Floats, names: Sequence[str]) -> None:
    for place in np.flatnonzero(np.abs(np.diag(triangle)) < _COLLINEAR)[:1].tolist():
        parts = linalg.solve_triangular(triangle[:place, :place], triangle[:place, place])
        others = [
            name for name, part in zip(names, parts, strict=False) if abs(part) > 1e-6 and name != "Intercept"
        ]
        cause = f"is determined by {', '.join(others)}" if others else "is the same in every row used"
        raise FitError(f"{names[place]} {cause}, so it has no effect of its own. Take it out of the formula.")
