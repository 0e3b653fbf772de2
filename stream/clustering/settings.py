"""The `[cluster]` table of the config file."""

from msgspec import Struct


class ClusterSettings(Struct, frozen=True, kw_only=True):
    pass
