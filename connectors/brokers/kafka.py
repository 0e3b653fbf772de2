"""What the Kafka source and sink share: settings for librdkafka."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from oddflow.connectors.brokers.address import Address
from oddflow.core.errors import UsageError
from oddflow.core.settings.watch import BrokerOptions

_PREFIX = "ODDFLOW_KAFKA_"
_OURS = ("enable.auto.commit", "enable.partition.eof")
# Kubernetes gives these to every pod for a service whose name begins with oddflow-kafka.
_SERVICE_LINK = re.compile(r"_(?:SERVICE_HOST|SERVICE_PORT(?:_\w+)?|PORT(?:_\d+_\w+)?)$")
BAD_LOGIN = (KafkaError._AUTHENTICATION, KafkaError.SASL_AUTHENTICATION_FAILED)
FORBIDDEN = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)


def given_settings(address: Address, options: BrokerOptions) -> dict[str, str]:
    """The environment overrides the config file, and flags override both."""
    tls = {
        "ssl.ca.location": options.ca_file,
        "ssl.certificate.location": options.cert_file,
        "ssl.key.location": options.key_file,
    }
    environment = {
        name.removeprefix(_PREFIX).lower().replace("_", "."): value
        for name, value in os.environ.items()
        if name.startswith(_PREFIX) and not _SERVICE_LINK.search(name)
    }
    if not all("=" in option for option in options.kafka_option):
        raise UsageError("--kafka-option takes NAME=VALUE")
    flags = dict(option.split("=", 1) for option in options.kafka_option)
    named = {"client.id": options.client_id, "sasl.username": address.username, "sasl.password": address.password}
    given = {name: value for name, value in (tls | named).items() if value}
    given = dict(_flattened(options.kafka)) | environment | given | flags
    if taken := [name for name in _OURS if name in given]:
        raise UsageError(f"Kafka's {taken[0]} cannot be set: oddflow keeps the offsets itself")
    # Credentials or certificates must never be ignored, nor sent in the clear, for want of one more setting.
    has_login, has_tls = (any(name.startswith(prefix) for name in given) for prefix in ("sasl.", "ssl."))
    protocol = "SASL_SSL" if has_login else "SSL" if has_tls else "PLAINTEXT"
    base = {"bootstrap.servers": address.server_list, "security.protocol": protocol, "client.id": "oddflow"}
    # librdkafka's own log would repeat each failure, which its error callback also gets.
    return base | {"log_level": "7" if "debug" in given else "0"} | given


def new_client[Client](kind: Callable[[dict[str, Any]], Client], settings: dict[str, Any]) -> Client:
    try:
        return kind(settings)
    except KafkaException as error:
        raise UsageError(f"Kafka settings: {error.args[0].str()}") from None
    except (TypeError, ValueError) as error:
        raise UsageError(f"Kafka settings: {error}") from None


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """TOML reads an unquoted `security.protocol` as a table within a table."""
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, str(value).lower() if isinstance(value, bool) else str(value)
