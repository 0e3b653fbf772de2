"""The `[logs]` table of the config file."""

from typing import Annotated

from msgspec import Meta, Struct


class LogSettings(Struct, frozen=True, kw_only=True):
    max_templates: Annotated[int, Meta(ge=16, le=65_536)] = 4096
    accept_after_lines: Annotated[int, Meta(ge=50, le=2**40)] = 1000
    """A burst that has lasted for this many of its lines is the new normal. Errors get five times as many."""
