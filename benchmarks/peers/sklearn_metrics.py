"""Measure a scored Parquet file with pandas and scikit-learn, reading only the columns that it takes."""

import sys

import numpy as np
import pandas as pd
from sklearn import metrics

frame = pd.read_parquet(sys.argv[1], columns=["label", "anomaly_score", "is_anomaly"])
precision, recall, thresholds = metrics.precision_recall_curve(frame.label, frame.anomaly_score)
print(
    metrics.roc_auc_score(frame.label, frame.anomaly_score),
    -np.diff(recall) @ precision[:-1],
    metrics.precision_recall_fscore_support(frame.label, frame.is_anomaly, average="binary"),
    thresholds[np.nanargmax(precision * recall / (precision + recall))],
)
