"""Sound in the sea: its speed, its loss, the noise, and the errors that follow.

Frequencies are in Hz. Levels are in dB re 1 µPa. There is no multipath, so this is optimistic.
"""

from math import exp, log10, sqrt


def sound_speed(temperature: float, salinity: float, depth: float) -> float:
    """Mackenzie's equation, for °C, parts per thousand and metres."""
    t, s = temperature, salinity - 35
    warmth = 4.591 * t - 0.05304 * t**2 + 2.374e-4 * t**3
    pressure = 0.0163 * depth + 1.675e-7 * depth**2 - 7.139e-13 * t * depth**3
    return 1448.96 + warmth + pressure + (1.340 - 0.01025 * t) * s


def absorption_db_per_km(frequency: float) -> float:
    """Thorp's formula, which holds from 400 Hz."""
    f2 = (frequency / 1000) ** 2
    return 0.11 * f2 / (1 + f2) + 44 * f2 / (4100 + f2) + 2.75e-4 * f2 + 0.003


def loss_db(distance: float, frequency: float, spreading: float = 1.5) -> float:
    distance = max(distance, 1.0)  # source levels are stated at 1 m
    return 10 * spreading * log10(distance) + absorption_db_per_km(frequency) * distance / 1000


def noise_db(frequency: float, shipping: float, wind: float) -> float:
    """The power in 1 Hz of turbulence, ships, waves and heat together."""
    f = frequency / 1000
    sources = (
        17 - 30 * log10(f),
        40 + 20 * (shipping - 0.5) + 26 * log10(f) - 60 * log10(f + 0.03),
        50 + 7.5 * sqrt(wind) + 20 * log10(f) - 40 * log10(f + 0.4),
        -15 + 20 * log10(f),
    )
    return 10 * log10(sum(10 ** (level / 10) for level in sources))


def frame_error(snr_db: float, bandwidth: float, bitrate: float, size: int) -> float:
    """The chance that any bit of `size` bytes flips, under uncoded non-coherent FSK."""
    energy_per_bit = 10 ** (snr_db / 10) * bandwidth / bitrate
    return 1 - (1 - 0.5 * exp(-energy_per_bit / 2)) ** (8 * size)
