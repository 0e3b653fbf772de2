"""The detectors working together on a stream of numbers: sampling, refits, calibration and reasons."""
