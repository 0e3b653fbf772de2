"""The `[logs]` table of the config file."""

from typing import Annotated

from msgspec import Meta, Struct


class LogSettings(Struct, frozen=True, kw_only=True):
    max_templates: Annotated[int, Meta(ge=16, le=65_536)] = 4096
    max_sessions: Annotated[int, Meta(ge=256, le=1 << 22)] = 32_768
    accept_after_lines: Annotated[int, Meta(ge=50, le=2**40)] = 1000
