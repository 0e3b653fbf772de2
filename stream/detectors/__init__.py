"""Detectors: one method a file, behind one interface."""
