"""The settings of the water, the modem and the two MACs."""

import math
from typing import Literal, NamedTuple

import attrs

from skyshoal.backend import SettingError, setting


class Modem(NamedTuple):
    bitrate: float
    frame: int
    frequency: float = 25_000.0
    bandwidth: float = 4_000.0
    source_level_db: float = 170.0
    preamble: float = 0.1
    rated_range: float = math.inf


MODEMS = {
    "generic": Modem(1_000, 256),
    "micromodem-0": Modem(80, 32),
    "micromodem-1": Modem(500, 192),
    "micromodem-3": Modem(1_200, 512),
    "micromodem-5": Modem(5_400, 2_048),
    "s2c-18-34": Modem(976, 64, 26_000, 16_000, rated_range=3_500),
    "s2c-18-34-burst": Modem(13_900, 1_024, 26_000, 16_000, 184, rated_range=3_500),
}


@attrs.frozen
class AcousticSettings:
    modem: Literal[
        "generic",
        "micromodem-0",
        "micromodem-1",
        "micromodem-3",
        "micromodem-5",
        "s2c-18-34",
        "s2c-18-34-burst",
    ] = setting("generic", "A preset for the keys from `bitrate` to `preamble`.")
    bitrate: float | None = setting(None, "Bits a second in the water.", least=1, most=1e9)
    frame: int | None = setting(
        None, "The longest frame in bytes, headers included.", least=16, most=65_536
    )
    frequency: float | None = setting(None, "Carrier frequency in Hz.", least=400, most=1e6)
    bandwidth: float | None = setting(None, "In Hz.", least=1, most=1e6)
    source_level_db: float | None = setting(None, "In dB re 1 µPa at 1 m.", least=0, most=250)
    preamble: float | None = setting(None, "Seconds before a frame's first bit.", least=0, most=60)
    turnaround: float = setting(
        0.05, "Seconds from a frame's last bit to its delivery, or an answer.", least=1e-6, most=60
    )
    queue: int = setting(64, "Fragments that may wait, for each origin.", least=1, most=1024)
    frame_loss: float = setting(
        0.0,
        "Chance that a receiver misses a frame. Unlike `loss`, it also hits the token.",
        least=0,
        most=1,
        live=True,
    )
    sound_speed: float | None = setting(
        None, "Default: from `temperature`, `salinity` and `depth`.", least=100, most=10_000
    )
    temperature: float = setting(10.0, "Of the water, in °C.", least=-2, most=35)
    salinity: float = setting(35.0, "In parts per thousand.", least=0, most=45)
    depth: float = setting(100.0, "The depth that sets the speed of sound.", least=0, most=11_000)
    spreading: float = setting(1.5, "1 is cylindrical, and 2 spherical.", least=1, most=2)
    shipping: float = setting(0.5, "Noise of ships, from 0 to 1.", least=0, most=1, live=True)
    wind: float = setting(10.0, "Wind speed, which sets wave noise.", least=0, most=60, live=True)

    def chosen_modem(self) -> Modem:
        """The preset, with the keys that override it."""
        given = {key: getattr(self, key, None) for key in Modem._fields}
        overrides = {key: value for key, value in given.items() if value is not None}
        return MODEMS[self.modem]._replace(**overrides)


@attrs.frozen
class RingSettings(AcousticSettings):
    order: Literal["id", "place", "least_delay", "on_demand"] = setting(
        "id", "Who gets the token next."
    )
    places: tuple[int, ...] = setting(
        (), 'For `order = "place"`: vehicle ids in order. Default: clockwise round the formation.'
    )
    retries: int = setting(2, "Repeats of a pass before its target is skipped.", least=0, most=10)
    invite_every: int = setting(
        4, "Rounds between invitations, while a vehicle is missing.", least=1, most=100
    )
    report_every: int = setting(
        4, "Rounds between a vehicle's updates of its row in the table.", least=1, most=10_000
    )
    flood: bool = setting(False, "Forward broadcasts to members that the sender cannot reach.")

    def __attrs_post_init__(self) -> None:
        if self.places and self.order != "place":
            raise SettingError("places", 'has no effect in this order. Add order = "place".')
