"""A connection to an MQTT broker, and the topics that stations use."""

import os
import re
import ssl
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from ..errors import SkyprintError
from .addresses import parse_address
from .transport import cause_of

PASSWORD_VARIABLE = "SKYPRINT_MQTT_PASSWORD"
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_TLS_OPTIONS = ("ca", "cert", "key")
_KEEPALIVE_S = 15
_ANSWER_WITHIN_S = 10.0
# A broker sends all its retained alerts at once, and drops those that find no room.
_RECEIVE_AT_ONCE = 65535


class Broker:
    """From mqtt[s]://[USER@]HOST[:PORT][/PREFIX][?password-file=F&ca=F&cert=F&key=F]."""

    def __init__(self, url: str) -> None:
        # Before anything can quote the address in a message.
        if re.match(r"\w+://[^@]*:.*@", url) or re.search(r"[?&]password=", url):
            raise SkyprintError(
                f"anyone on this host can read a password in an address: set {PASSWORD_VARIABLE}, "
                "or add ?password-file=FILE"
            )
        parts = urlsplit(url, allow_fragments=False)
        if parts.scheme not in _PORTS:
            raise SkyprintError(f"{url!r} is not a broker: write mqtt://HOST or mqtts://HOST")
        self._address = parse_address(parts.netloc.rpartition("@")[2], _PORTS[parts.scheme])
        self.prefix = unquote(parts.path.strip("/")) or "skyprint"
        if set(self.prefix) & set("+#\0"):
            raise SkyprintError(f"a topic prefix cannot hold + or #, as {self.prefix!r} does")
        self.name = f"{parts.scheme}://{self._address}/{self.prefix}"
        options = dict(parse_qsl(parts.query, keep_blank_values=True))
        known = ("password-file", *(_TLS_OPTIONS if parts.scheme == "mqtts" else ()))
        if unknown := set(options) - set(known):
            raise SkyprintError(f"{parts.scheme}:// takes {', '.join(known)}, not {min(unknown)}")
        self._user = unquote(parts.username or "")
        self._password = _password(parts, options.get("password-file"))
        self._tls = _tls_context(options) if parts.scheme == "mqtts" else None

    def topic(self, station: str, kind: str) -> str:
        return f"{self.prefix}/{quote(station, safe='')}/{kind}"

    def connect(self, prepare: Callable[[Client], None]) -> Client:
        """A client that is signed in, for `service` to keep going. Raises OSError."""
        client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTProtocolVersion.MQTTv5)
        if self._user:
            client.username_pw_set(self._user, self._password)
        if self._tls:
            client.tls_set_context(self._tls)
        answers: list[ReasonCode] = []
        client.on_connect = lambda _client, _data, _flags, reason, _more: answers.append(reason)
        prepare(client)
        limits = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        limits.ReceiveMaximum = _RECEIVE_AT_ONCE
        client.connect(*self._address, _KEEPALIVE_S, properties=limits)
        deadline = time.monotonic() + _ANSWER_WITHIN_S
        while not answers and time.monotonic() < deadline and not client.loop(0.1):
            pass
        if not answers:
            raise ConnectionError("no MQTT 5 answer: check the port, and mqtt:// against mqtts://")
        if answers[0].is_failure:
            raise ConnectionError(f"the broker refuses us: {answers[0]}")
        return client


def service(client: Client, timeout_s: float) -> None:
    """Reads and writes what is due. Raises OSError when the connection is lost."""
    if client.loop(timeout_s) != MQTTErrorCode.MQTT_ERR_SUCCESS or not client.is_connected():
        raise ConnectionError("the connection was lost")


def _password(parts: SplitResult, path: str | None) -> str | None:
    if path is None:
        return os.environ.get(PASSWORD_VARIABLE)
    if not parts.username:
        raise SkyprintError(f"a password needs a user, as in {parts.scheme}://USER@{parts.netloc}")
    try:
        return Path(path).read_text(encoding="utf-8-sig").rstrip("\n")
    except OSError as error:
        raise SkyprintError(f"cannot read the password in {path}: {error.strerror}") from error
    except UnicodeError:
        raise SkyprintError(f"the password in {path} is not UTF-8 text") from None


def _tls_context(options: dict[str, str]) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=options.get("ca"))
        if "cert" in options:
            context.load_cert_chain(options["cert"], options.get("key"), password="")
    except OSError as error:
        files = ", ".join(options[name] for name in _TLS_OPTIONS if name in options)
        raise SkyprintError(f"cannot load {files}: {cause_of(error)}") from error
    return context
