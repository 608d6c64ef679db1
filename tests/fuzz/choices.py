"""Turns a fuzzer's bytes into choices, and into any PMT that a user's block might make."""

import io
import struct

import numpy as np
import pmt

NUMBERS = [0.0, -1.0, 0.5, 1e-300, 1e-9, 1e6, 9e10, -9e10, 1e30, 1e308, np.inf, -np.inf, np.nan]
WHOLE = [0, 1, -1, 4, 11, 17, 18, 255, 2**31, 10**11, 2**63 - 1, -(2**63)]
WORDS = ["", "adsb", "acars", "message", "alert", "alert_end", "fingerprint", "health", "aircraft"]
WORDS += ["ground", "rogue", "4D2023", "~4D2023", "ZZ", "\x1b[2J,=1\r\n", "é"]


class Choices:
    def __init__(self, data):
        self._stream = io.BytesIO(data)

    def take(self, count):
        return self._stream.read(count).ljust(count, b"\0")

    def below(self, count):
        return int.from_bytes(self.take(1 if count <= 256 else 4), "little") % count

    def among(self, options):
        return options[self.below(len(options))]

    def number(self):
        return struct.unpack("d", self.take(8))[0] if self.below(4) == 3 else self.among(NUMBERS)

    def text(self):
        return self.take(self.below(32)) if self.below(2) else self.among(WORDS).encode()

    def array(self, kind, like=()):
        values = np.array(like if len(like) and self.below(4) else np.ones(self.below(64)), kind)
        values = values[: self.below(len(values) + 1)] if self.below(8) == 7 else values
        first = self.below(len(values) + 1)
        with np.errstate(all="ignore"):
            values[first : first + self.among([1, 8, len(values)])] *= self.number()
        return values

    def anything(self, depth=0):
        def several():
            return [self.anything(depth + 1) for _ in range(self.below(4) if depth < 12 else 0)]

        def listed(items):
            vector = pmt.make_vector(len(items), pmt.PMT_NIL)
            for index, item in enumerate(items):
                pmt.vector_set(vector, index, item)
            return vector

        return self.among(
            [
                lambda: pmt.PMT_NIL,
                lambda: pmt.from_double(self.number()),
                lambda: pmt.from_long(self.among(WHOLE)),
                lambda: pmt.from_uint64(self.among(WHOLE) % 2**64),
                lambda: pmt.from_bool(bool(self.below(2))),
                lambda: pmt.from_complex(1j),
                lambda: pmt.intern(self.among(WORDS)),
                lambda: characters(self.text()),
                lambda: characters(self.take(self.among([0, 1, 7, 14, 27])).hex().encode()),
                lambda: pmt.to_pmt(self.array(self.among(["f4", "f8", "c8", "c16"]))),
                lambda: pmt.make_s16vector(self.below(4), 1),
                lambda: listed(several()),
                lambda: pmt.to_tuple(listed(several())),
                lambda: pmt.dict_add(pmt.make_dict(), pmt.intern("a"), listed(several())),
                lambda: pmt.cons(pmt.PMT_T, listed(several())),
            ]
        )()


def characters(text):
    return pmt.init_u8vector(len(text), list(text))
