"""Makes up a log, a sensor feed and a table, each with a few faults, and shows what `oddflow score` says of them."""

import csv
import math
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

ODDFLOW = Path(sys.executable).with_name("oddflow")
START = datetime(2026, 3, 2)
chance = random.Random(0)


def shop_log() -> Iterator[str]:
    for second in range(6000):
        stamp, order = f"{START + timedelta(seconds=second):%F %T}", chance.randrange(10**6)
        if second == 4000:
            yield f"{stamp} ERROR payments connection to db-2 refused\n"
        took = 31_000 if second == 5000 else chance.randint(20, 60)
        yield f"{stamp} INFO checkout order {order} paid in {took} ms\n"


def fridges() -> Iterator[list[object]]:
    yield ["time", "fridge", "celsius"]
    for step in range(1500):
        for fridge, usual in (("dairy", 4), ("frozen", -18), ("drinks", 8)):
            celsius = usual + 0.5 * math.sin(step * math.tau / 144) + chance.gauss(0, 0.1)
            if fridge == "frozen" and step == 1200:
                celsius = 4.1  # Ordinary for the dairy fridge.
            yield [START + timedelta(minutes=10 * step), fridge, round(celsius, 1)]


def orders() -> Iterator[list[object]]:
    yield ["order", "items", "weight_kg", "status"]
    for number in range(8000):
        items = chance.randint(1, 12)
        weight = round(0.8 * items * chance.gauss(1, 0.04), 2)
        if number == 3000:
            items, weight = 2, 8.9  # Each is ordinary by itself.
        declined = chance.random() < (0.35 if 6000 <= number < 7000 else 0.03)
        yield [f"A-{chance.randrange(10**9):09}", items, weight, "declined" if declined else "paid"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "shop.log").write_text("".join(shop_log()))
        for name, rows in (("fridges.csv", fridges()), ("orders.csv", orders())):
            with Path(folder, name).open("w", newline="") as file:
                csv.writer(file).writerows(rows)
        for name in ("shop.log", "fridges.csv", "orders.csv"):
            print(f"\n$ oddflow score {name} --only-anomalies", flush=True)
            subprocess.run(
                [ODDFLOW, "score", name, "--only-anomalies", "--to", "text", "--quiet"], cwd=folder, check=True
            )


if __name__ == "__main__":
    main()
