"""The `[series]` table of the config file."""

from msgspec import Struct


class SeriesSettings(Struct, frozen=True, kw_only=True):
    pass
