"""Where a broker is, and how to log in. Nothing here needs a broker's client library."""

import importlib.util
import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from oddflow.core.errors import OddflowError, UsageError, install_hint

_PORTS = {"mqtt": 1883, "mqtts": 8883, "kafka": 9092}
_CLIENTS = {"mqtt": "paho", "kafka": "confluent_kafka"}
# Not urlsplit, to which MQTT's wildcard # would begin a fragment.
_ADDRESS = re.compile(r"(?P<scheme>\w+)://(?:(?P<login>[^/]*)@)?(?P<servers>[^/]+)/(?P<topic>.+)")
_SERVER = re.compile(r"(?:\[(?P<v6>[0-9a-fA-F:.]+)\]|(?P<host>[\w.-]+))(?::(?P<port>[0-9]{1,5}))?")


@dataclass(frozen=True)
class Address:
    scheme: str
    servers: tuple[tuple[str, int], ...]
    topic: str
    username: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)

    @property
    def broker(self) -> str:
        return "kafka" if self.scheme == "kafka" else "mqtt"

    @property
    def server_list(self) -> str:
        return ",".join(f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in self.servers)

    def __str__(self) -> str:
        """Without the login."""
        return f"{self.scheme}://{self.server_list}/{self.topic}"


def parse_address(text: str | None) -> Address | None:
    """None for anything that is not meant as an address. No error repeats the text, which may hold a password."""
    if not text or not (named := re.search(r"(\w+)://", text)):
        return None
    if (scheme := named[1].lower()) not in _PORTS:
        raise UsageError(f"watch cannot use {scheme}://; it takes files, -, mqtt://, mqtts:// and kafka://")
    malformed = UsageError(f"an address has the form {scheme}://host:port/topic")
    if not (found := _ADDRESS.fullmatch(text)):
        raise malformed
    servers = []
    for part in found["servers"].split(",") if scheme == "kafka" else [found["servers"]]:
        if not (server := _SERVER.fullmatch(part)) or not 0 < (port := int(server["port"] or _PORTS[scheme])) < 65536:
            raise malformed
        servers.append((server["host"] or server["v6"], port))
    username, _, password = map(unquote, (found["login"] or "").partition(":"))
    address = Address(scheme, tuple(servers), unquote(found["topic"]), username or None, password or None)
    if not importlib.util.find_spec(_CLIENTS[address.broker]):
        raise OddflowError(f"{scheme}:// needs a client library; {install_hint(address.broker)}")
    return address
