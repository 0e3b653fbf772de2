"""What the MQTT source and sink share: the client, with its login and TLS."""

import os
import ssl

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from oddflow.connectors.brokers.address import Address
from oddflow.core.errors import OddflowError, UsageError
from oddflow.core.settings.watch import BrokerOptions

KEEPALIVE_SECONDS = 60
MOST_BACK_OFF_SECONDS = 15
_BAD_LOGIN = ("Bad user name or password", "Not authorized")


def new_client[Kind: Client](
    kind: type[Kind], address: Address, options: BrokerOptions, client_id: str, *, version: str, durable: bool
) -> Kind:
    client = kind(
        CallbackAPIVersion.VERSION2,
        client_id,
        clean_session=None if version == "5" else not durable,
        protocol=MQTTProtocolVersion.MQTTv5 if version == "5" else MQTTProtocolVersion.MQTTv311,
    )
    if username := address.username or os.environ.get("ODDFLOW_MQTT_USERNAME"):
        client.username_pw_set(username, address.password or os.environ.get("ODDFLOW_MQTT_PASSWORD"))
    if address.scheme == "mqtts" or options.ca_file or options.cert_file:
        try:
            context = ssl.create_default_context(cafile=options.ca_file)
            if options.cert_file:
                context.load_cert_chain(options.cert_file, options.key_file, password="")  # Never ask at a prompt.
        except OSError as error:
            files = ", ".join(filter(None, (options.ca_file, options.cert_file, options.key_file)))
            raise UsageError(f"cannot use {files} for TLS: {error.strerror}") from error
        client.tls_set_context(context)
    return client


def refusal(address: Address, reason: ReasonCode) -> OddflowError | None:
    """The error for a refused connection that no retry will mend."""
    if str(reason) in _BAD_LOGIN:
        return OddflowError(f"{address}: {str(reason).lower()}; set ODDFLOW_MQTT_USERNAME and ODDFLOW_MQTT_PASSWORD")
    return None


def cause_of(error: BaseException) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}); name its authority with --ca-file"
    return f"cannot connect ({getattr(error, 'strerror', None) or error})"
