"""Time series: event time, keys, and readings judged by their context."""
