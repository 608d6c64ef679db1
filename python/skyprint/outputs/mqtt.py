"""Output to an MQTT broker."""

import contextlib
import hashlib
import socket
import time
from collections import deque
from urllib.parse import quote

from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from .broker import Broker, Connection
from .outbox import Parcel
from .spool import MOST_ALERTS, Alert
from .transport import POLL_S, Feed, QueuedTransport

_RETAIN_FOR_S = 24 * 3600
# Longer than a keep-alive takes to find that the broker has gone.
_DOUBTFUL_S = 45.0
_HEADER_BYTES = 16


class MqttPublisher(QueuedTransport):
    """Messages go at most once. Alerts go at least once, and are retained for a day.

    A broker that restarts may forget an alert that it had acknowledged and not yet passed on,
    and its subscribers may come back after we do. So the latest alerts are sent again, and each
    is retained under a topic of its own.
    """

    def __init__(self, url: str, feed: Feed) -> None:
        self._broker = Broker(url)
        self._topic = self._broker.topic(feed.station or socket.gethostname())
        self._in_flight: dict[int, Alert] = {}
        self._acknowledged: deque[tuple[float, Alert]] = deque(maxlen=MOST_ALERTS)
        self._doubtful: list[Alert] = []
        self._refusal = ""
        super().__init__(self._broker.name, feed)

    def _connect_and_send(self) -> None:
        self._in_flight, self._refusal = {}, ""
        with contextlib.closing(Connection(self._broker)) as connection:
            try:
                self._connected()
                self._send_alerts(connection, self._doubtful)
                self._doubtful = []
                while not self._closed.is_set():
                    messages, alerts = self._outbox.take(POLL_S)
                    self._send_messages(connection, messages)
                    self._send_alerts(connection, alerts)
                    self._forget_old_acknowledgements()
            finally:
                recent = (alert for _, alert in self._acknowledged)
                self._doubtful = list(dict.fromkeys([*self._doubtful, *recent]))[-MOST_ALERTS:]
                self._acknowledged.clear()

    def _send_messages(self, connection: Connection, messages: Parcel) -> None:
        usual = self._feed.format_name
        levels = {kind: usual if kind == "message" else kind or usual for kind in messages.kinds}
        topics = {kind: f"{self._topic}/{quote(level, safe='')}" for kind, level in levels.items()}
        too_large = 0
        for item, kind in zip(*messages, strict=True):
            if _fits(connection, topics[kind], item):
                connection.client.publish(topics[kind], item)
            else:
                too_large += 1
        connection.service(0)
        self._finish_sending(connection)
        self._outbox.sent(failed=too_large)

    def _send_alerts(self, connection: Connection, alerts: list[Alert]) -> None:
        if not alerts:
            return
        client, expiry = connection.client, Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
        expiry.MessageExpiryInterval = _RETAIN_FOR_S
        # Only for now: with this callback, the library takes twice as long over each message.
        client.on_publish = lambda _client, _data, mid, reason, _more: self._on_answer(mid, reason)
        for alert in alerts:
            topic = f"{self._topic}/{alert.kind}/{hashlib.sha256(alert.data).hexdigest()[:16]}"
            if _fits(connection, topic, alert.data):
                sent = client.publish(topic, alert.data, 1, connection.can_retain, expiry)
                self._in_flight[sent.mid] = alert
            else:
                self._outbox.give_up(alert, f"it is too large for {self.name}")
        self._finish_sending(connection)
        client.on_publish = None
        if self._refusal:
            raise ConnectionError(f"the broker refuses alerts: {self._refusal}")

    def _finish_sending(self, connection: Connection) -> None:
        """Nothing more is taken meanwhile, since the library's own queue has no limit."""
        while (connection.client.want_write() or self._in_flight) and not self._closed.is_set():
            connection.service(POLL_S)

    def _on_answer(self, mid: int, reason: ReasonCode) -> None:
        if alert := self._in_flight.pop(mid, None):
            if reason.is_failure:
                self._refusal = str(reason)
            else:
                self._acknowledged.append((time.monotonic(), alert))
                self._outbox.confirm(alert)

    def _forget_old_acknowledgements(self) -> None:
        while self._acknowledged and self._acknowledged[0][0] < time.monotonic() - _DOUBTFUL_S:
            self._acknowledged.popleft()


def _fits(connection: Connection, topic: str, payload: bytes) -> bool:
    return _HEADER_BYTES + len(topic.encode()) + len(payload) <= connection.largest_packet
