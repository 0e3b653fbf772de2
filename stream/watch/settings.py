"""The `[watch]` table of the config file."""

from typing import Annotated, Literal

from msgspec import Meta

from oddflow.connectors.live.address import BrokerOptions

_Seconds = Annotated[float, Meta(gt=0, le=1e9)]


class WatchSettings(BrokerOptions, frozen=True, kw_only=True):
    from_end: bool = False
    checkpoint_seconds: _Seconds | None = None
    silence_seconds: Annotated[float, Meta(ge=0, le=1e9)] | None = None
    """0 turns the report off. By default the limit is learned from the feed."""
    webhook: str | None = None
    webhook_format: Literal["json", "slack"] | None = None
    webhook_timeout_seconds: _Seconds = 5.0
    metrics_port: Annotated[int, Meta(ge=0, le=65535)] | None = None
    metrics_host: str = "127.0.0.1"
