"""The `[logs]` table of the config file."""

from msgspec import Struct


class LogSettings(Struct, frozen=True, kw_only=True):
    pass
