"""A flowgraph of your own: GNU Radio's stock OFDM. Try: --set networks.sdr.flowgraph=ofdm.py

The worker loads this file in the Python that has GNU Radio, so it cannot import Skyshoal.
Skyshoal still frames, checks, addresses and repeats the packets.
"""

from typing import Any

from gnuradio import blocks, digital, gr


def transmitter(sample_rate: float, bitrate: float) -> list[Any]:
    """A frame's bytes in, tagged "packet_len"; complex samples out, no larger than 1."""
    return [
        digital.ofdm_tx(packet_length_tag_key="packet_len", scramble_bits=True),
        blocks.multiply_const_cc(1 / 32),
    ]


def receiver(sample_rate: float, bitrate: float) -> list[Any]:
    """Complex samples in; bits out, one to a byte, the most significant first."""
    return [
        digital.ofdm_rx(scramble_bits=True),
        blocks.packed_to_unpacked_bb(1, gr.GR_MSB_FIRST),
    ]
