"""Results as one HTML page that needs no other file and runs no script."""

import base64
import pickle
import threading
from collections.abc import Sequence

from cachetools import LRUCache, cached
from jinja2 import Environment, PackageLoader, StrictUndefined

from deniable import __version__
from deniable.report.charts import Chart
from deniable.report.figures import render_svg
from deniable.report.result import Result

_REMEMBERED_BYTES = 16 * 2**20  # a dashboard shows the same charts again and again


@cached(LRUCache(_REMEMBERED_BYTES, len), pickle.dumps, threading.Lock())
def render_data_url(chart: Chart) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(render_svg(chart).encode()).decode()


def render_page(title: str, results: Sequence[Result], introduction: str = "") -> str:
    templates = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    templates.filters["data_url"] = render_data_url
    page = templates.get_template("report.html")
    return page.render(title=title, introduction=introduction, results=results, version=__version__)
