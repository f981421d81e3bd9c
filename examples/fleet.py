"""Thousands of real clients report to a real collector for three days, while a new version spreads.

python examples/fleet.py [CLIENTS]

It starts its own collector on loopback, gives each client a state folder, and prints truth beside estimate.
"""

import os
import secrets
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial

from deniable.client import Client
from deniable.collector.admin import Admin

DEFINITION = {
    "name": "versions",
    "period": "day",
    "questions": {"version": {"rappor": {"p": 0.22, "q": 0.78, "f": 0.2}, "values": ["1.0", "2.0"]}},
}
# A collector takes reports for two weeks after their day, so the clients' clocks can be set back.
UPGRADED = {datetime.now(UTC) - timedelta(days): share for days, share in ((3, 0.1), (2, 0.45), (1, 0.8))}


def live(url: str, folder: str, clients: int, number: int) -> None:
    """One install, whose app starts once a day."""
    for moment, share in UPGRADED.items():
        client = Client(url, f"{folder}/{number}", definitions=[DEFINITION], clock=lambda now=moment: now)
        client.record("versions", version="2.0" if number < share * clients else "1.0")
        client.flush(timeout=30)


def main(clients: int) -> None:
    token = secrets.token_hex(16)
    with tempfile.TemporaryDirectory() as folder:
        serve = [sys.executable, "-m", "deniable", "serve", "--db", f"{folder}/fleet.db", "--port", "0"]
        environment = {**os.environ, "DENIABLE_ADMIN_TOKEN": token}
        with subprocess.Popen(serve, env=environment, stdout=subprocess.PIPE, text=True) as collector:
            try:
                admin = Admin(collector.stdout.readline().split()[-1], token)
                admin.create(DEFINITION)
                with ProcessPoolExecutor(8) as pool:
                    list(pool.map(partial(live, admin.url, folder, clients), range(clients), chunksize=25))
                print("day         reports  on 2.0  estimate  95% interval")
                for moment, share in UPGRADED.items():
                    found = admin.results("versions", str(moment.date()))["questions"]["version"]
                    row = next(row for row in found["estimates"] if row["value"] == "2.0")
                    interval = f"{row['ci_low']:.1%} to {row['ci_high']:.1%}"
                    print(f"{moment.date()} {found['n']:8} {share:7.1%} {row['share']:9.1%}  {interval}")
            finally:
                collector.terminate()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3000)
