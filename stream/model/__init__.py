"""Records in, verdicts out: the choice of scorer, thresholds, rules and incidents. No I/O."""
