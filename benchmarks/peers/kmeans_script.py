"""What a practised user would write: the file in memory, standardised, and clustered by scikit-learn."""

import sys

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet
from sklearn import cluster, preprocessing

source, target, method, count = sys.argv[1:]
table = csv.read_csv(source) if source.endswith(".csv") else parquet.read_table(source)
rows = np.array([column.to_numpy() for column in table.columns], np.float32).T
rows = preprocessing.StandardScaler(copy=False).fit_transform(np.ascontiguousarray(rows))
members = getattr(cluster, method)(int(count), random_state=0).fit_predict(rows)
table = table.append_column("cluster", pa.array(members))
if target.endswith(".csv"):
    csv.write_csv(table, target)
else:
    parquet.write_table(table, target, use_dictionary=False)
