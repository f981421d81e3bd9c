"""From candidates to the bits that each would set."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from deniable.bulk.candidate_map import CandidateMap
from deniable.rappor.inputs import CandidatesInput, ParamsInput, load_map, load_params
from deniable.report.formats import count_of

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Mapped(CandidateMap):
    """The bits of each candidate, from `map_candidates`. `decode` takes it as `map`.

    Attributes:
        names: The candidates.
        cells: A row for each candidate, with each of its bits as cohort × k + bit.
        k: The bits of a report.
        m: The number of cohorts.
    """

    def tidy(self) -> "pd.DataFrame":
        """A row for each bit of each candidate in each cohort, counted from 0."""
        import pandas as pd

        cohorts, bits = divmod(self.cells.ravel(), self.k)
        return pd.DataFrame(
            {"value": pd.Index(self.names).repeat(self.cells.shape[1]), "cohort": cohorts, "bit": bits}
        )

    def summary(self) -> str:
        candidates, bits = count_of(len(self.names), "candidate"), count_of(self.k, "bit")
        return f"{candidates} hashed into {bits} in {count_of(self.m, 'cohort')}."

    def plot(self) -> "Figure":
        from deniable.report.charts import LineChart
        from deniable.report.figures import draw_figure

        load = self.build_matrix().sum(axis=1).reshape(self.m, self.k)
        lines = {"fullest cohort": load.max(axis=0), "mean of cohorts": load.mean(axis=0)}
        return draw_figure(
            [LineChart("Candidates that share a bit", range(self.k), lines, "Bit", "Candidates")]
        )


def map_candidates(candidates: CandidatesInput, params: ParamsInput) -> Mapped:
    """Hash each candidate in every cohort, once, for any number of calls to `decode`.

    Args:
        candidates: The values to look for, or a file with one on each line.
        params: The parameters that the clients use, as `Params` or a params file.

    Returns:
        The bits that each candidate sets.

    Examples:
        >>> from deniable import rappor
        >>> params = rappor.Params(k=16, h=2, m=4, p=0.25, q=0.75, f=0.5)
        >>> rappor.map_candidates(["a", "b"], params).summary()
        '2 candidates hashed into 16 bits in 4 cohorts.'
    """
    found = load_map(load_params(params), candidates)
    found.cells.flags.writeable = False
    return Mapped(found.names, found.cells, found.k, found.m)
