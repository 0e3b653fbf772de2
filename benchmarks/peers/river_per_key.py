"""Score a CSV of keyed readings with one of river's half-space tree models for each key: INPUT OUTPUT."""

import csv
import sys
from collections import defaultdict
from pathlib import Path

from river import anomaly, preprocessing

models = defaultdict(lambda: preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0))
with Path(sys.argv[1]).open(newline="") as source, Path(sys.argv[2]).open("w", newline="") as target:
    reader, writer = csv.reader(source), csv.writer(target)
    header = next(reader)
    writer.writerow([*header, "score"])
    for record in reader:
        model, readings = models[record[1]], dict(zip(header[2:], map(float, record[2:]), strict=True))
        writer.writerow([*record, model.score_one(readings)])
        model.learn_one(readings)
