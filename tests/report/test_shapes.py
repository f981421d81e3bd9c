"""Any figures can be drawn: missing, infinite, all alike, tiny or huge."""

import re
from datetime import date, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from deniable.report.axes import fit_axis, thin_out
from deniable.report.charts import Histogram, IntervalChart, LineChart
from deniable.report.html import load_templates

show_chart = load_templates().get_template("chart.html").module.show_chart
FIGURES = st.lists(
    st.floats(width=32) | st.sampled_from([0.0, 0.3, 0.1 + 0.2, 1e200]), min_size=1, max_size=4
)


@given(FIGURES, st.booleans(), st.booleans())
@settings(max_examples=150)
def test_no_mark_is_placed_at_a_number_that_svg_lacks(figures, percent, log):
    labels, places, others = ["a"] * len(figures), range(1, len(figures) + 1), figures[::-1]
    for chart in (
        IntervalChart("", labels, figures, figures, others, percent=percent),
        Histogram("", labels, figures, figures, others),
        LineChart("", places, {"a": figures}, "", "", {"a": (figures, others)}, percent, log, log),
    ):
        assert not re.search("nan|inf", show_chart(chart))


def test_ticks_are_round_and_in_their_places():
    axis = fit_axis([-0.1, 0.4], percent=True)
    assert [tick.label for tick in axis.ticks] == ["-10%", "0%", "10%", "20%", "30%", "40%"]
    assert axis.ticks[3].place == axis.locate(0.2) and axis.locate(0.15) == 50
    assert [tick.label for tick in fit_axis([1, 3]).ticks] == ["1", "2", "3"]
    assert [tick.label for tick in fit_axis([1, 1000], log=True).ticks] == ["1", "10", "100", "1,000"]


def test_a_phone_keeps_two_labels_of_any_run_of_days():
    for days in range(1, 800):
        axis = fit_axis([date(2026, 12, 27), date(2026, 12, 27) + timedelta(days)])
        assert sum(not tick.is_minor for tick in thin_out(axis)) >= 2, days


def test_a_phone_keeps_two_labels_of_any_range_of_numbers():
    for low, high in [
        (x * unit, y * unit) for x in (-30, -3, 0) for y in range(1, 90) for unit in (1e-5, 1e4)
    ]:
        assert sum(not tick.is_minor for tick in thin_out(fit_axis([low, high]))) >= 2, (low, high)
