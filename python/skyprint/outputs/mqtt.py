"""Output to an MQTT broker."""

import hashlib
import socket
import time
from collections import deque

from paho.mqtt.client import Client
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from .broker import Broker, service
from .outbox import Parcel
from .spool import MOST_ALERTS, Alert
from .transport import POLL_S, Feed, QueuedTransport

_RETAIN_FOR_S = 24 * 3600
# Longer than a keep-alive takes to find that the broker has gone.
_DOUBTFUL_S = 45.0


class MqttPublisher(QueuedTransport):
    """Messages go at most once. Alerts go at least once, and are retained for a day.

    A broker that restarts may forget an alert that it had acknowledged and not yet passed on,
    and its subscribers may come back after we do. So the latest alerts are sent again, and each
    is retained under a topic of its own.
    """

    def __init__(self, url: str, feed: Feed) -> None:
        self._broker = Broker(url)
        station = feed.station or socket.gethostname()
        self._topic = self._broker.topic(station, "")
        self._in_flight: dict[int, Alert] = {}
        self._acknowledged: deque[tuple[float, Alert]] = deque(maxlen=MOST_ALERTS)
        self._doubtful: list[Alert] = []
        self._refusal = ""
        super().__init__(self._broker.name, feed)

    def _connect_and_send(self) -> None:
        self._in_flight, self._refusal = {}, ""
        client = self._broker.connect(self._prepare)
        try:
            self._connected()
            for alert in self._doubtful:
                self._publish_alert(client, alert)
            while not self._closed.is_set():
                self._send(client, *self._outbox.take(0 if self._in_flight else POLL_S))
                self._doubtful = []
        finally:
            recent = time.monotonic() - _DOUBTFUL_S
            self._doubtful += [alert for when, alert in self._acknowledged if when > recent]
            self._doubtful = list(dict.fromkeys(self._doubtful))
            self._acknowledged.clear()
            client.disconnect()

    def _prepare(self, client: Client) -> None:
        client.on_publish = lambda _client, _data, mid, reason, _more: self._on_answer(mid, reason)

    def _send(self, client: Client, messages: Parcel, alerts: list[Alert]) -> None:
        for alert in alerts:
            self._publish_alert(client, alert)
        for item, kind in zip(*messages, strict=True):
            last_level = self._feed.format_name if kind in ("message", None) else kind
            client.publish(self._topic + last_level, item)
        service(client, 0)
        # Nothing more is taken meanwhile, since the library's own queue has no limit.
        while client.want_write() or self._in_flight:
            service(client, POLL_S)
            if self._closed.is_set():
                return
        self._outbox.sent()
        if self._refusal:
            raise ConnectionError(f"the broker refuses alerts: {self._refusal}")

    def _publish_alert(self, client: Client, alert: Alert) -> None:
        expiry = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
        expiry.MessageExpiryInterval = _RETAIN_FOR_S
        topic = f"{self._topic}{alert.kind}/{hashlib.sha256(alert.data).hexdigest()[:16]}"
        sent = client.publish(topic, alert.data, qos=1, retain=True, properties=expiry)
        self._in_flight[sent.mid] = alert

    def _on_answer(self, mid: int, reason: ReasonCode) -> None:
        if alert := self._in_flight.pop(mid, None):
            if reason.is_failure:
                self._refusal = str(reason)
            else:
                self._acknowledged.append((time.monotonic(), alert))
                self._outbox.confirm(alert)
