"""What `--output-dir` holds: google/rappor's two files and its chart of residuals."""

import io

import numpy as np

from deniable.files.rappor.results import format_results, write_results
from deniable.files.sources import Source
from deniable.rappor.decoding.estimates import Estimates
from deniable.rappor.decoding.problem import Problem
from deniable.report.charts import TRUTH, Plot, Series
from deniable.report.figures import chart_style, draw_figure
from deniable.stats.arrays import Floats, Mask

_FARTHEST = 8  # standard errors; residuals beyond are drawn at the edge


def _plot_residuals(residuals: Floats) -> Plot:
    counts, edges = np.histogram(residuals.clip(-_FARTHEST, _FARTHEST), 64, (-_FARTHEST, _FARTHEST))
    places = (edges[:-1] + edges[1:]) / 2
    bell = np.exp(-(places**2) / 2)
    series = (
        Series("observed", places.tolist(), counts.tolist(), "bars"),
        Series("noise alone", places.tolist(), (bell * len(residuals) / bell.sum()).tolist(), colour=TRUTH),
    )
    x_axis = f"Observed less fitted count, in standard errors (held within ±{_FARTHEST})"
    return Plot("What the candidates leave unexplained", series, x_axis, "Bits, over all cohorts")


def export_results(
    folder: Source, problem: Problem, estimates: Estimates, detected: Mask, seconds: float
) -> None:
    shares, errors, reports = estimates.share, estimates.std_error, problem.counts.total
    if problem.params.is_yes_no:
        rows = [("TRUE", shares[0], errors[0]), ("FALSE", 1 - shares[0], errors[0])]
    else:
        order = [index for index in np.argsort(-shares, kind="stable") if detected[index]]
        rows = [(" or ".join(problem.groups[index]), shares[index], errors[index]) for index in order]

    scales = np.sqrt(problem.expecting(shares).variances)
    left = problem.compute_residual(shares)
    total, unfitted = float(((problem.rates / scales) ** 2).sum()) or 1.0, float(((left / scales) ** 2).sum())
    metrics = {
        "sample_size": reports,
        "allocated_mass": sum(int(share * reports) for _, share, _ in rows) / reports,
        "num_detected": len(rows),
        "explained_var": max(0.0, 1 - unfitted / total),
        "missing_var": min(1.0, max(0.0, (unfitted - left.size) / total)),
        "total_elapsed_time": seconds,
    }
    picture = io.BytesIO()
    with chart_style():
        draw_figure([_plot_residuals((left / scales).ravel())]).savefig(picture, format="png")
    write_results(folder, format_results(rows, reports), metrics, picture.getvalue())
