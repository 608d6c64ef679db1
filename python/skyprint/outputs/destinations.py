"""Opens the transport that a destination names."""

import hashlib
from dataclasses import replace

from ..errors import SkyprintError
from .addresses import parse_address
from .files import File, QueuedFile
from .transport import Feed, Transport


def open_destination(where: str, feed: Feed) -> Transport:
    """`feed.spool_folder` may be shared: each destination takes a folder inside it."""
    scheme, is_address, rest = where.partition("://")
    scheme = scheme.lower()
    own_folder = None
    if feed.spool_folder and is_address and scheme in ("tcp", "mqtt", "mqtts"):
        owner = repr((feed.format_name, where.partition("?")[0], feed.station))
        own_folder = feed.spool_folder / hashlib.sha256(owner.encode()).hexdigest()[:16]
    feed = replace(feed, spool_folder=own_folder)

    if not is_address:
        return QueuedFile(where, feed) if feed.live else File(where, feed)
    if scheme in ("tcp", "udp", "listen"):
        from .sockets import TcpClient, TcpListener, UdpSender

        kinds = {"tcp": TcpClient, "udp": UdpSender, "listen": TcpListener}
        return kinds[scheme](parse_address(rest), feed)
    if scheme in ("mqtt", "mqtts"):
        from .mqtt import MqttPublisher

        return MqttPublisher(where, feed)
    raise SkyprintError(
        f"cannot send to {scheme}://: use tcp://, udp://, listen://, mqtt://, mqtts:// or a file"
    )
