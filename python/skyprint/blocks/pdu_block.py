"""The base of the Python blocks that take PDUs."""

import pmt
from gnuradio import gr

from .. import _native
from .._native import PduBatch

IN, OUT = pmt.intern("in"), pmt.intern("out")
_SYSTEM = pmt.intern("system")
_LARGEST_BATCH = 512


class PduBlock(gr.basic_block):
    """Hands `process` whatever is waiting at port "in", and ends only after every sender has."""

    def __init__(self, name: str, outputs: tuple[object, ...] = (OUT,)) -> None:
        super().__init__(name, None, None)
        self._block = self.to_basic_block()
        self._publish = self.gateway.message_port_pub
        self.message_port_register_in(IN)
        self.set_msg_handler(IN, self._on_pdu)
        self.set_msg_handler(_SYSTEM, self._on_system)
        for port in outputs:
            self.message_port_register_out(port)

    def process(self, batch: PduBatch) -> None:
        raise NotImplementedError

    def start(self) -> bool:
        _native.open_sender(self._block)
        return True

    def stop(self) -> bool:
        _native.close_sender(self._block)
        return True

    def _on_pdu(self, first: object) -> None:
        self.process(PduBatch(first, self._block, IN, _LARGEST_BATCH))

    def _on_system(self, message: object) -> None:
        if _native.has_open_senders(self._block):
            return
        while self.nmsgs(IN):
            self._on_pdu(self.delete_head_nowait(IN))
        self.system_handler(message)
