"""Feeds a board with what stations publish to a broker."""

import contextlib
import json
import logging
import threading
import time
from urllib.parse import unquote

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from ..outputs.broker import Broker, service
from ..outputs.formats import STATION_KINDS
from ..outputs.transport import cause_of
from .board import Board

_RETRY_S = 1.0
_LONGEST_PAYLOAD = 1 << 16
_log = logging.getLogger("skyprint")


class Subscriber:
    def __init__(self, broker: Broker, board: Board) -> None:
        self._broker, self._board = broker, board
        self._refusal = ""
        board.problem = f"{broker.name}: connecting"
        self._has_failed = False
        threading.Thread(target=self._keep_listening, daemon=True).start()

    def _keep_listening(self) -> None:
        while True:
            try:
                self._listen()
            except OSError as error:
                problem = f"{self._broker.name}: {cause_of(error)}"
                if problem != self._board.problem:
                    _log.warning("%s; trying again", problem)
                self._board.problem, self._has_failed = problem, True
            time.sleep(_RETRY_S)

    def _listen(self) -> None:
        self._refusal = ""
        client = self._broker.connect(self._prepare)
        try:
            kinds = ("json", *STATION_KINDS)
            client.subscribe([(f"{self._broker.prefix}/+/{kind}/#", 1) for kind in kinds])
            while not self._refusal:
                service(client, 1.0)
        finally:
            client.disconnect()
        raise ConnectionError(f"the broker refuses the subscription: {self._refusal}")

    def _prepare(self, client: Client) -> None:
        client.on_message = lambda _client, _data, message: self._on_message(message)
        client.on_subscribe = lambda _client, _data, _mid, reasons, _more: self._on_answer(reasons)

    def _on_answer(self, reasons: list[ReasonCode]) -> None:
        self._refusal = next((str(reason) for reason in reasons if reason.is_failure), "")
        if not self._refusal:
            self._board.problem = ""
            if self._has_failed:
                _log.warning("%s: connected", self._broker.name)

    def _on_message(self, message: MQTTMessage) -> None:
        if len(message.payload) > _LONGEST_PAYLOAD:
            return
        with contextlib.suppress(ValueError, RecursionError):
            station = unquote(message.topic[len(self._broker.prefix) + 1 :].partition("/")[0])
            record = json.loads(message.payload)
            # A broker's access rules cover topics, so the topic says who is speaking.
            if isinstance(record, dict):
                self._board.take([record | {"station": station}])
