"""A class in the lab: thirty students on one address open it together, then each moves a slider a second.

Run from the project's root: python -m benchmarks.lab [--seconds 30]
"""

import argparse
import asyncio
import random
import re
import statistics
import tempfile
import time
from collections.abc import Awaitable

import httpx

from benchmarks.services import run_collector

STUDENTS = 30
SETTLING_SECONDS = 10  # between starting the collector and the class's arrival. Nobody opens the lab in them.
SLIDERS = (
    ("coins", "prevalence", 5),
    ("coins", "truth", 5),
    ("client", "watched", 11),
    ("crowd", "crowd-size", 5),
)


async def measure(work: Awaitable[object]) -> float:
    start = time.perf_counter()
    await work
    return time.perf_counter() - start


async def fetch(browser: httpx.AsyncClient, path: str, **query: object) -> str:
    return (await browser.get(path, params=query)).raise_for_status().text


async def open_page(browser: httpx.AsyncClient, settings: dict[str, object]) -> None:
    page = await fetch(browser, "/lab", **settings)
    await asyncio.gather(*(fetch(browser, path) for path in re.findall(r'"(/static/[^"]+)"', page)))


async def slide(browser: httpx.AsyncClient, settings: dict[str, object], seconds: int) -> list[float]:
    waits = []
    start = time.perf_counter() + random.random()
    for second in range(seconds):
        await asyncio.sleep(start + second - time.perf_counter())
        part, slider, steps = random.choice(SLIDERS)
        settings[slider] = random.randrange(steps)
        waits.append(await measure(fetch(browser, "/lab", only=part, **settings)))
    return waits


async def probe(browser: httpx.AsyncClient, seconds: float) -> list[float]:
    waits, end = [], time.perf_counter() + seconds
    while time.perf_counter() < end:
        waits.append(await measure(fetch(browser, "/healthz")))
        await asyncio.sleep(0.1)
    return waits


def show(name: str, waits: list[float]) -> None:
    print(f"| {name} | {len(waits):,} | {1000 * statistics.median(waits):,.0f} | {1000 * max(waits):,.0f} |")


async def teach(url: str, seconds: int) -> None:
    operator, *browsers = (
        httpx.AsyncClient(base_url=url, timeout=60, trust_env=False, verify=False)
        for _ in range(STUDENTS + 1)
    )
    await asyncio.sleep(SETTLING_SECONDS)
    print("| | Requests | Median, ms | Longest, ms |\n|---|---|---|---|")
    show("Health check, with no class", await probe(operator, 2))
    show("Opening the same link", await asyncio.gather(*(measure(open_page(x, {})) for x in browsers)))
    # Each has settings of their own, so that nobody gains from what was worked out for another.
    students = [(x, {"value": f"student {i}", "respondents": 20 + 6 * i}) for i, x in enumerate(browsers)]
    show("Opening different links", await asyncio.gather(*(measure(open_page(*x)) for x in students)))
    health, *moves = await asyncio.gather(probe(operator, seconds), *(slide(*x, seconds) for x in students))
    show("Moving a slider", [wait for waits in moves for wait in waits])
    show("Health check, during the class", health)
    await asyncio.gather(*(browser.aclose() for browser in (operator, *browsers)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=30)
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as folder, run_collector(f"{folder}/collector.db") as collector:
        asyncio.run(teach(collector.url, seconds))


if __name__ == "__main__":
    main()
