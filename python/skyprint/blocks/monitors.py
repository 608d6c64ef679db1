"""The whole job in one block, for each link."""

from collections.abc import Sequence
from itertools import pairwise

from gnuradio import gr

from .native import acars_receiver, adsb_receiver


class _Monitor(gr.hier_block2):
    """A receiver and the stages after it, with ports "messages" and "alerts"."""

    def __init__(self, name: str, stages: list[gr.basic_block], decode_only: bool) -> None:
        self.receiver = receiver = stages[0]
        inputs = receiver.input_signature()
        super().__init__(name, inputs, gr.io_signature(0, 0, 0))
        self.message_port_register_hier_out("messages")
        self.message_port_register_hier_out("alerts")
        self.message_port_register_hier_out("events")
        if not decode_only:
            # Imported here so that decoding alone never loads torch.
            from .fingerprint import fingerprint
            from .rogue_detector import rogue_detector

            stages += [fingerprint(), rogue_detector()]
            self.msg_connect(stages[-1], "alerts", self, "alerts")
        for port in range(inputs.min_streams()):
            self.connect((self, port), (receiver, port))
        for earlier, later in pairwise(stages):
            self.msg_connect(earlier, "out", later, "in")
        self.msg_connect(stages[-1], "out", self, "messages")
        # GNU Radio holds no reference to the Python half of a block.
        self._stages = stages


class adsb_monitor(_Monitor):
    """IQ on 1090 MHz to messages with verdicts, and alerts.

    `overload` is "wait" for a recording, and "shed" for a radio, which cannot wait. Without
    `decode_fields` there is no `adsb_decoder`; with `decode_only` too, messages hold only the
    frame and its time.
    """

    def __init__(
        self,
        sample_rate: float,
        lat_deg: float | None = None,
        lon_deg: float | None = None,
        decode_only: bool = False,
        decode_fields: bool = True,
        overload: str = "wait",
        station: str = "",
    ) -> None:
        frames_only = decode_only and not decode_fields
        stages = [adsb_receiver(sample_rate, not decode_only, overload, station, frames_only)]
        if decode_fields:
            from .adsb_decoder import adsb_decoder

            stages.append(adsb_decoder(lat_deg, lon_deg))
        super().__init__("adsb_monitor", stages, decode_only)


class acars_monitor(_Monitor):
    """One channel or a band of IQ, or audio, to messages with verdicts, and alerts.

    The arguments are those of `acars_receiver`.
    """

    def __init__(
        self,
        sample_rate: float,
        center_hz: float = 0,
        channels_hz: Sequence[float] = (),
        audio_channels: int = 0,
        decode_only: bool = False,
        overload: str = "wait",
        station: str = "",
    ) -> None:
        receiver = acars_receiver(
            sample_rate,
            center_hz,
            list(channels_hz),
            audio_channels,
            not decode_only,
            overload,
            station,
        )
        super().__init__("acars_monitor", [receiver], decode_only)
