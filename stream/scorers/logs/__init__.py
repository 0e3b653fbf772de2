"""Logs: layouts, message templates, and the signals drawn from them."""
