"""The `[watch]` table of the config file."""

from msgspec import Struct


class WatchSettings(Struct, frozen=True, kw_only=True):
    pass
