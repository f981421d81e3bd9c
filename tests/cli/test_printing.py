import io
import time

import pytest

from deniable.cli import printing


@pytest.mark.parametrize("is_terminal", [True, False])
def test_long_work_shows_progress_on_a_terminal_only_and_clears_it(monkeypatch, is_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr("sys.stderr", screen)
    monkeypatch.setattr(printing, "QUIET_SECONDS", 0.01)
    with printing.progress("Values encoded:") as advance:
        advance(1500)
        while is_terminal and "Values encoded: 1,500 (" not in screen.getvalue():
            time.sleep(0.01)
    assert screen.getvalue().endswith(" \r") if is_terminal else screen.getvalue() == ""
