"""Output to a TCP server, to whoever connects, or in UDP datagrams."""

import contextlib
import fcntl
import logging
import math
import select
import socket
import sys
import termios
import threading
import time
from collections import deque

from .addresses import Address, listen_at
from .outbox import Outbox, Parcel
from .spool import Alert
from .transport import POLL_S, Delivery, Feed, QueuedTransport, Transport

MOST_CLIENTS = 64
_CONNECT_WITHIN_S = 5.0
_HEARTBEAT_S = 30.0
_GIVE_UP_AFTER_S = 60
_ACKNOWLEDGEMENT_POLL_S = 0.01
# Left alone it grows to megabytes, which a slow reader would get minutes late.
_SEND_BUFFER_BYTES = 128 << 10
_log = logging.getLogger("skyprint")


class _Stream:
    """Empties an outbox into one TCP connection."""

    def __init__(self, connection: socket.socket, outbox: Outbox, feed: Feed) -> None:
        self.outbox = outbox
        #: The peer sends no more. It may have gone, or like `nc` it may still be reading.
        self.peer_is_done = False
        self._connection = connection
        self._feed = feed
        self._written = 0
        self._written_at = time.monotonic()
        self._unacknowledged: deque[tuple[int, Alert]] = deque()
        self._events = select.poll()
        self._events.register(connection, select.POLLIN)
        connection.settimeout(None)
        for level, option, value in (
            (socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES),
            (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
            (socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _GIVE_UP_AFTER_S // 2),
            (socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, _GIVE_UP_AFTER_S // 6),
            (socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 1000 * _GIVE_UP_AFTER_S),
            (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
        ):
            connection.setsockopt(level, option, value)
        self._send(feed.heading)

    def send_what_comes(self) -> None:
        """Returns after a short while. Raises OSError when the connection is lost."""
        timeout_s = _ACKNOWLEDGEMENT_POLL_S if self._unacknowledged else POLL_S
        messages, alerts = self.outbox.take(timeout_s)
        self._send(b"".join(messages.items))
        self.outbox.sent()
        for alert in alerts:
            self._send(alert.data)
            self._unacknowledged.append((self._written, alert))
        if time.monotonic() - self._written_at > _HEARTBEAT_S:
            self._send(self._feed.heartbeat)
        self._confirm_what_arrived()
        self._discard_input()

    def hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)

    def _send(self, data: bytes) -> None:
        if data:
            self._connection.sendall(data)
            self._written += len(data)
            self._written_at = time.monotonic()

    def _confirm_what_arrived(self) -> None:
        # A write succeeds long after the peer has died. Only its acknowledgement counts.
        if self._unacknowledged:
            queued = fcntl.ioctl(self._connection, termios.TIOCOUTQ, bytes(4))
            arrived = self._written - int.from_bytes(queued, sys.byteorder)
            while self._unacknowledged and self._unacknowledged[0][0] <= arrived:
                self.outbox.confirm(self._unacknowledged.popleft()[1])

    def _discard_input(self) -> None:
        for _, events in self._events.poll(0):
            if events & (select.POLLERR | select.POLLHUP):
                raise ConnectionError("the connection was lost")
            if not self._connection.recv(1 << 16):
                self.peer_is_done = True
                self._events.modify(self._connection, 0)


class TcpClient(QueuedTransport):
    def __init__(self, address: Address, feed: Feed) -> None:
        self._address = address
        super().__init__(f"tcp://{address}", feed)

    def _connect_and_send(self) -> None:
        with socket.create_connection(self._address, _CONNECT_WITHIN_S) as connection:
            # A retry at a closed local port may be given that very port as its own.
            if connection.getsockname() == connection.getpeername():
                raise ConnectionRefusedError("Connection refused")
            stream = _Stream(connection, self._outbox, self._feed)
            self._connected()
            while not self._closed.is_set():
                stream.send_what_comes()
                if stream.peer_is_done:
                    raise ConnectionError("the other end hung up")


class UdpSender(QueuedTransport):
    """One message a datagram."""

    def __init__(self, address: Address, feed: Feed) -> None:
        self._address = address
        super().__init__(f"udp://{address}", feed)

    def _connect_and_send(self) -> None:
        found = socket.getaddrinfo(*self._address, type=socket.SOCK_DGRAM)
        # Nothing tells which of a name's addresses is heard, and readers mostly bind to IPv4.
        family, kind, _, _, target = min(found, key=lambda each: each[0] != socket.AF_INET)
        look_up_again_at = time.monotonic() + _GIVE_UP_AFTER_S
        with socket.socket(family, kind) as sender:
            self._connected()
            while not self._closed.is_set() and time.monotonic() < look_up_again_at:
                messages, alerts = self._outbox.take(POLL_S)
                for item in messages.items:
                    sender.sendto(item, target)
                for alert in alerts:
                    sender.sendto(alert.data, target)
                    self._outbox.confirm(alert)
                self._outbox.sent()


class TcpListener(Transport):
    """Gives each client what comes after it connects, through an outbox of its own."""

    def __init__(self, address: Address, feed: Feed) -> None:
        self.name = f"listen://{address}"
        self._feed = feed
        self._listener = listen_at(address)
        self._lock = threading.Lock()
        self._clients: tuple[_Stream, ...] = ()
        self._dropped_by_past_clients = 0
        self._closed = threading.Event()
        threading.Thread(target=self._accept, name=self.name, daemon=True).start()

    def write(self, parcel: Parcel) -> None:
        for client in self._clients:
            client.outbox.put(parcel)

    def delivery(self) -> Delivery:
        with self._lock:
            outboxes = [client.outbox for client in self._clients]
            return Delivery(
                len(outboxes),
                self._dropped_by_past_clients + sum(outbox.dropped for outbox in outboxes),
                sum(len(outbox.spool) for outbox in outboxes),
                sum(outbox.spool.lost for outbox in outboxes),
            )

    def close(self, within_s: float = math.inf) -> None:
        deadline = time.monotonic() + within_s
        for client in self._clients:
            client.outbox.drain(deadline - time.monotonic())
        self._closed.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        if dropped := self.delivery().dropped_messages:
            _log.warning("%s: slow clients missed %d messages", self.name, dropped)
        for client in self._clients:
            client.hang_up()

    def _accept(self) -> None:
        while not self._closed.is_set():
            try:
                connection, _ = self._listener.accept()
                client = _Stream(connection, Outbox(self._feed.live), self._feed)
            except OSError:
                self._closed.wait(POLL_S)
                continue
            if self._admit(client):
                threading.Thread(target=self._serve, args=(client, connection), daemon=True).start()
            else:
                connection.close()

    def _admit(self, client: _Stream) -> bool:
        # On a quiet feed, clients that have left look just like those that only listen.
        if len(self._clients) >= MOST_CLIENTS:
            doubtful = next((each for each in self._clients if each.peer_is_done), None)
            if doubtful is None:
                return False
            doubtful.hang_up()
            self._forget(doubtful)
        with self._lock:
            self._clients += (client,)
        return True

    def _serve(self, client: _Stream, connection: socket.socket) -> None:
        with connection, contextlib.suppress(OSError):
            while not self._closed.is_set():
                client.send_what_comes()
        self._forget(client)

    def _forget(self, client: _Stream) -> None:
        with self._lock:
            if client in self._clients:
                self._clients = tuple(each for each in self._clients if each is not client)
                self._dropped_by_past_clients += client.outbox.dropped
