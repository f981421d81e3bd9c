"""The page that a browser gets when its request is refused, or fails."""

from fastapi import Request, Response

from deniable.web.pages import render


def show_problem(request: Request, status: int, message: str) -> Response:
    return render("problem.html", status, message=message[:1].upper() + message[1:])
