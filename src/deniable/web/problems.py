"""The page that a browser gets when its request is refused, or fails."""

from fastapi import Request, Response

from deniable.web.pages import render
from deniable.web.respondent.views import show_notice

_FOR_RESPONDENTS = {404: ["gone", "ask_sender"], 408: ["busy"], 429: ["busy"], 503: ["busy"]}
_TITLES = {404: "This is not here", 429: "Too many requests", 503: "The collector is busy"}


def show_problem(request: Request, status: int, message: str) -> Response:
    """A respondent is told in their own language. Everyone gets a way onward."""
    path = request.scope["path"]
    if path.startswith("/s/"):
        return show_notice(request, status, _FOR_RESPONDENTS.get(status, ["failed"]), {})
    return render(
        "problem.html",
        status,
        title=_TITLES.get(status, "That did not work"),
        message=message[:1].upper() + message[1:],
        is_owner=path.startswith("/dashboard"),
    )
