"""Every kind of report, in real Chromium: on a phone, on A4 and as a PDF."""

import math
from dataclasses import dataclass

import pytest

from deniable import survey
from deniable.report.charts import MOST_ROWS, IntervalChart, LineChart
from deniable.report.result import Presentation, Result
from tests.browsers import find_barriers
from tests.layouts import PHONE, find_cuts, find_unprinted
from tests.report.gallery import FROM_A_COLLECTOR, OFFLINE, URLS, make_people


@pytest.fixture
def show(visit, tmp_path):
    def open_report(result):
        (path := tmp_path / "report.html").write_text(result.to_html())
        return visit(path.as_uri(), viewport=PHONE)

    return open_report


@dataclass(frozen=True, kw_only=True)
class Charted(Result):
    chart: object

    def _present(self):
        return Presentation("A chart", "Nothing is found.", charts=[self.chart])


@pytest.mark.parametrize("kind", [*OFFLINE, *FROM_A_COLLECTOR])
def test_a_report_is_whole_and_legible(kind, show, request):
    result = OFFLINE[kind]() if kind in OFFLINE else FROM_A_COLLECTOR[kind](request.getfixturevalue("server"))
    page = show(result)
    assert find_cuts(page) == []
    assert find_unprinted(page) == []
    if kind in ("subgroups", "joint", "lift"):
        assert find_barriers(page) == []


def test_the_checks_notice_a_table_that_is_cut(show):
    page = show(OFFLINE["subgroups"]())
    page.add_style_tag(content="table { min-width: 90rem; } .table { overflow: hidden; font-size: 1px }")
    assert find_cuts(page) and find_unprinted(page)


def test_all_45_subgroups_are_charted_under_distinct_labels(show):
    result = OFFLINE["subgroups"]()
    assert sorted(show(result).locator(".chart .label").all_inner_texts()) == sorted(URLS)
    labels = result.plot().axes[0].get_yticklabels()
    assert sorted(label.get_text().replace("\n", "") for label in labels) == sorted(URLS)


def test_all_45_terms_of_a_regression_are_charted(show):
    assert show(OFFLINE["regression"]()).locator(".chart .label").count() == 45


def test_a_chart_says_what_it_leaves_out(show):
    figures = [0.5] * (MOST_ROWS + 5)
    result = Charted(chart=IntervalChart("Shares", ["a"] * len(figures), figures, figures, figures))
    assert show(result).inner_text("figcaption") == "Shares: the first 200 of 205"
    assert result.plot().axes[0].get_title("left") == "Shares: the first 200 of 205"


def test_marks_stand_at_their_ticks_and_missing_or_endless_ones_are_shown_as_such(show):
    figures = [0.2, math.nan, 0.1], [0.1, math.nan, -math.inf], [0.3, math.nan, math.inf]
    page = show(Charted(chart=IntervalChart("Shares", ["<b>a", "b", "c"], *figures)))
    page.set_viewport_size({"width": 900, "height": 600})

    def find_middle(locator):
        box = locator.first.bounding_box()
        return box["x"] + box["width"] / 2

    assert find_middle(page.locator("circle")) == pytest.approx(find_middle(page.get_by_text("20%")), abs=1)
    assert page.locator(".label").first.inner_text() == "<b>a"
    assert page.get_by_text("no estimate").count() == page.locator(".open").count() == 1


def test_a_line_has_a_gap_where_a_figure_is_missing(show):
    chart = LineChart("Trend", range(5), {"a": [1, 2, math.nan, 4, 5]}, "Day", "Mean")
    assert show(Charted(chart=chart)).locator(".plot .stroke").get_attribute("d").count("M") == 2


@pytest.mark.parametrize("kind", ["joint", "lift", "histogram", "rappor-plan", "releases"])
def test_matplotlib_draws_the_same_charts(kind, tmp_path):
    figure = (result := OFFLINE[kind]()).plot()
    figure.savefig(tmp_path / "figure.png", dpi=50)
    titles = [" ".join(axes.get_title("left").split()) for axes in figure.axes]
    assert titles == [chart.title for chart in result.presentation.charts]


def test_a_report_names_its_column_and_leads_with_its_answer(show):
    page = show(survey.estimate(make_people(), column="copied", design="two-coin"))
    assert "copied" in page.inner_text("h1")
    assert "is estimated at" in page.locator("section > *").first.inner_text()
