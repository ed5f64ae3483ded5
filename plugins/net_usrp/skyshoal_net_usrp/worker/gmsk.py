"""The built-in flowgraph: GMSK. A `flowgraph` of your own defines the same two functions.

Each returns GNU Radio blocks, which are connected in order.
"""

import math
from typing import Any

from gnuradio import analog, digital
from gnuradio import filter as filters


def transmitter(sample_rate: float, bitrate: float) -> list[Any]:
    """A frame's bytes in; complex samples out, no larger than 1."""
    return [digital.gmsk_mod(round(sample_rate / bitrate), bt=0.35)]


def receiver(sample_rate: float, bitrate: float) -> list[Any]:
    """Complex samples in, at any level; bits out, one to a byte."""
    samples_per_bit = round(sample_rate / bitrate)
    # The stock `gmsk_demod` has no channel filter, so it needs far more signal.
    taps = filters.firdes.low_pass(1, sample_rate, 0.6 * bitrate, 0.3 * bitrate)
    # A carrier offset comes out of the discriminator as a steady level. This takes it away.
    pole = 1 - 1 / (96 * samples_per_bit)
    return [
        filters.fir_filter_ccf(1, taps),
        analog.quadrature_demod_cf(samples_per_bit / (math.pi / 2)),
        filters.iir_filter_ffd([pole, -pole], [1, -pole], False),
        digital.symbol_sync_ff(
            digital.TED_GARDNER,
            samples_per_bit,
            loop_bw=0.06,
            damping_factor=1.0,
            ted_gain=1.0,
            max_deviation=0.001 * samples_per_bit,
            osps=1,
        ),
        digital.binary_slicer_fb(),
    ]
