"""What a practised user would write: Arrow batches, one IsolationForest fitted on the first rows, two threads."""

import sys

import joblib
import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet
from sklearn.ensemble import IsolationForest

source, target = sys.argv[1:]
if source.endswith(".csv"):
    batches = csv.open_csv(source, csv.ReadOptions(block_size=8 << 20))
else:
    batches = parquet.ParquetFile(source, pre_buffer=False, buffer_size=1 << 20).iter_batches(65_536)

forest = writer = None
with joblib.parallel_config("threading", n_jobs=2):
    for batch in batches:
        rows = np.column_stack([column.to_numpy() for column in batch.columns]).astype(np.float32)
        if forest is None:
            forest = IsolationForest(random_state=0).fit(rows[:8192])
        scores = -forest.score_samples(rows)
        scored = batch.append_column("score", pa.array(scores)).append_column("flag", pa.array(scores > 0.6))
        if writer is None and target.endswith(".csv"):
            writer = csv.CSVWriter(target, scored.schema)
        writer = writer or parquet.ParquetWriter(target, scored.schema, use_dictionary=False)
        writer.write_batch(scored)
writer.close()
