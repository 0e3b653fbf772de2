"""Score and learn each row of a Parquet file with river's half-space trees or rcf3's Online Isolation Forest."""

import sys

import numpy as np
import pyarrow as pa
from pyarrow import parquet

library, source, target = sys.argv[1:]
table = parquet.read_table(source)
if library == "river":
    from river import anomaly, preprocessing

    model, scores = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0), []
    for record in table.to_pylist():
        scores.append(model.score_one(record))
        model.learn_one(record)
else:
    from rcf3 import OnlineIForest

    model = OnlineIForest(table.num_columns, seed=0)
    scores = [model.update_and_score(row) for row in np.column_stack(table.columns).tolist()]
parquet.write_table(table.append_column("score", pa.array(scores)), target, use_dictionary=False)
