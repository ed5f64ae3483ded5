"""Runs a flowgraph's transmitter and receiver over single bursts."""

import runpy
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pmt
from gnuradio import blocks, gr
from numpy.typing import NDArray

from .framing import LONGEST_BODY, Deframer, Frame, encode
from .setup import Refusal, Setup

Samples = NDArray[np.complex64]
LENGTH_TAG = "packet_len"
LEAD_BITS = 128
"""Noise on either side of a burst. The receiver must find it there, as on a real channel."""


def new_graph() -> Any:
    """By default a block that fails only ends its own thread, and the radio goes silently dead."""
    return gr.top_block(catch_exceptions=False)


class Modem:
    """A burst runs through GNU Radio to its end before the call returns.

    So a slow machine delays the answer but cannot change it, and no burst waits in a buffer for
    the next one to push it out.
    """

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._path = setup.flowgraph or str(Path(__file__).with_name("gmsk.py"))
        if setup.flowgraph:
            sys.path.insert(0, str(Path(setup.flowgraph).parent))  # for the blocks beside it
        self._flowgraph = runpy.run_path(self._path)
        self._bytes_in, self._samples_out = blocks.vector_source_b([]), blocks.vector_sink_c()
        self._samples_in, self._bits_out = blocks.vector_source_c([]), blocks.vector_sink_b()
        # Python must hold the blocks: one written in Python crashes GNU Radio once collected.
        self._chains = self.chain("transmitter"), self.chain("receiver")
        self._transmitter, self._receiver = new_graph(), new_graph()
        self._transmitter.connect(self._bytes_in, *self._chains[0], self._samples_out)
        self._receiver.connect(self._samples_in, *self._chains[1], self._bits_out)
        self._try_out()

    def chain(self, name: str) -> list[Any]:
        """New blocks from the flowgraph's `transmitter` or `receiver`."""
        if name not in self._flowgraph:
            raise Refusal(f"{self._path} must define {name}(sample_rate, bitrate)")
        made = self._flowgraph[name](self._setup.sample_rate, self._setup.bitrate)
        return list(made) if isinstance(made, (list, tuple)) else [made]

    def samples_in(self, bits: int) -> int:
        return round(bits * self._setup.sample_rate / self._setup.bitrate)

    def longest_burst(self) -> int:
        return len(self.modulate(Frame(0, 0, 0, 0, bytes(LONGEST_BODY))))

    def modulate(self, frame: Frame) -> Samples:
        data = encode(frame, self._setup.network)
        length = gr.python_to_tag((0, pmt.intern(LENGTH_TAG), pmt.from_long(len(data)), pmt.PMT_F))
        self._bytes_in.set_data(list(data), [length])
        self._samples_out.reset()
        self._transmitter.run()
        if not (samples := self._samples_out.data()):
            raise Refusal(f"{self._path}: its transmitter made no samples of {len(data)} bytes")
        return np.array(samples, np.complex64)

    def demodulate(self, samples: Samples) -> list[Frame]:
        self._samples_in.set_data(samples.tolist())
        self._bits_out.reset()
        self._receiver.run()
        bits = np.array(self._bits_out.data(), np.uint8)
        return [found.frame for found in Deframer(self._setup.network).feed(bits)]

    def _try_out(self) -> None:
        """A flowgraph that cannot hear itself would otherwise pass for a bad channel."""
        frame = Frame(0, 0, 0, 0, bytes(self._setup.mtu))
        burst = self.modulate(frame) / 2
        padded = np.pad(burst, self.samples_in(LEAD_BITS))
        noise = np.random.default_rng(0).normal(0, 1e-3, 2 * len(padded)).view(np.complex128)
        if frame not in self.demodulate((padded + noise).astype(np.complex64)):
            raise Refusal(
                f"{self._path}: its receiver did not recover a frame of `mtu` bytes from its "
                "own transmitter at high SNR. The transmitter takes packed bytes, and the receiver "
                "gives one bit to a byte, the most significant first."
            )
