"""The `[watch]` table of the config file."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

_Seconds = Annotated[float, Meta(gt=0, le=1e9)]


class BrokerOptions(Struct, frozen=True, kw_only=True):
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    client_id: str | None = None
    mqtt_version: Literal["5", "3.1.1"] = "5"
    session_seconds: Annotated[int, Meta(ge=1, lt=2**32)] = 7 * 24 * 3600
    group: Annotated[str, Meta(min_length=1)] = "oddflow"
    kafka: dict[str, Any] = {}
    kafka_option: list[str] = []


class WatchSettings(BrokerOptions, frozen=True, kw_only=True):
    from_end: bool = False
    checkpoint_seconds: _Seconds | None = None
    silence_seconds: Annotated[float, Meta(ge=0, le=1e9)] | None = None
    """0 turns the report off. By default the limit is learned from the feed."""
    webhook: str | None = None
    webhook_format: Literal["json", "slack", "alertmanager"] | None = None
    webhook_timeout_seconds: _Seconds = 5.0
    metrics_port: Annotated[int, Meta(ge=0, le=65535)] | None = None
    metrics_host: str = "127.0.0.1"
