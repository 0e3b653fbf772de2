"""Measure scores against true labels, in one pass and bounded memory."""
