"""Chooses the source or sink that a name stands for."""

import re
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from oddflow.connectors.brokers.address import Address, parse_address
from oddflow.connectors.formats.layout import FORMATS
from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sinks.topic import TopicSink
from oddflow.connectors.sources.files import FileSource
from oddflow.connectors.sources.pipe import PipeSource
from oddflow.connectors.sources.source import Source
from oddflow.core.errors import UsageError
from oddflow.core.settings.watch import BrokerOptions

_FOLLOWED_FORMATS = [format for format in FORMATS if format not in ("parquet", "arrow")]


def open_sources(
    names: Sequence[str],
    options: BrokerOptions,
    *,
    format: str | None,
    from_end: bool,
    wants_topic: bool,
    is_ours: Callable[[Path], bool],
) -> list[Source]:
    """All files make one source. `is_ours` tells the files that we write, which a glob must not pick up."""
    if format not in (None, *_FOLLOWED_FORMATS):
        raise UsageError(f"cannot follow the format {format!r}; choose from {', '.join(_FOLLOWED_FORMATS)}")
    sources: list[Source] = []
    patterns = []
    for name in dict.fromkeys(names):
        address = parse_address(name)
        if address and address.broker == "mqtt":
            from oddflow.connectors.sources.mqtt import MqttSource

            # A broker throws a client out when another comes with the same id.
            earlier = sum(isinstance(source, MqttSource) for source in sources)
            client_id = f"{options.client_id}-{earlier + 1}" if options.client_id and earlier else options.client_id
            sources.append(MqttSource(address, options, format, client_id=client_id, from_end=from_end))
        elif address:
            from oddflow.connectors.sources.kafka import KafkaSource

            sources.append(KafkaSource(address, options, format, from_end=from_end, names_topic=wants_topic))
        elif name == "-" or _is_stream(Path(name)):
            sources.append(PipeSource(name))
        else:
            patterns.append(name)
    return [FileSource(patterns, from_end=from_end, is_ours=is_ours), *sources] if patterns else sources


def open_topic(
    address: Address,
    options: BrokerOptions,
    sources: Sequence[str],
    stopping: threading.Event,
    rejects: Rejects,
) -> TopicSink:
    same_broker = [each for each in map(parse_address, sources) if each and set(each.servers) & set(address.servers)]
    echo = UsageError(f"the output, {address}, would be read again as input")
    if address.broker == "mqtt":
        from paho.mqtt.client import topic_matches_sub

        from oddflow.connectors.sinks.mqtt import MqttSink

        if any(topic_matches_sub(re.sub(r"^\$share/[^/]+/", "", each.topic), address.topic) for each in same_broker):
            raise echo
        return MqttSink(address, options, rejects, stopping)
    from oddflow.connectors.sinks.kafka import KafkaSink

    if any(address.topic in each.topic.split(",") for each in same_broker):
        raise echo
    return KafkaSink(address, options, rejects, stopping)


def _is_stream(path: Path) -> bool:
    return path.is_fifo() or path.is_char_device() or str(path).startswith(("/dev/std", "/dev/fd/"))
