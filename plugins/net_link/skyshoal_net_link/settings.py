"""The link model's settings."""

from typing import Literal

import attrs

from skyshoal import Vec3
from skyshoal.backend import MAX_MTU, REQUIRED, SettingError, setting
from skyshoal_common.propagation import PropagationSettings


@attrs.frozen
class Radio:
    range: float | None = setting(
        None, "How far this vehicle is heard, in place of `range`.", least=0, infinite=True
    )
    power_dbm: float | None = setting(None, "Its transmit power, in place of `power_dbm`.")


@attrs.frozen
class Interferer:
    position: Vec3 = setting(REQUIRED, "Where it is.")
    power_dbm: float = setting(20.0, "Its power within the channel.", least=-200, most=200)


@attrs.frozen
class LinkSettings(PropagationSettings):
    model: Literal["disk", "path_loss"] = setting(
        "disk", "`path_loss` gives RSSI, and uses the keys from `power_dbm` on.", live=True
    )
    bitrate: float | None = setting(
        None, "Bits a second on the air. A vehicle sends one packet at a time.", least=1, live=True
    )
    queue: int = setting(
        100, "Packets that may wait behind the one being sent.", least=0, live=True
    )
    mtu: int = setting(MAX_MTU, "The largest payload in bytes.", least=1, most=MAX_MTU)
    bit_error_rate: float = setting(
        0.0, "Chance that a bit flips, which loses its packet.", least=0, most=1, live=True
    )
    topology: tuple[tuple[int, int], ...] | None = setting(
        None, "The only links, as [sender, receiver] pairs. Default: all.", live=True
    )
    radios: dict[int, Radio] = setting(dict, "Exceptions, by vehicle id.", live=True)
    power_dbm: float = setting(20.0, "Transmit power.", least=-200, most=200, live=True)
    frequency: float = setting(2.4e9, "Carrier frequency in Hz.", least=1, live=True)
    exponent: float | None = setting(
        None, "Of path loss; 2 if unset, or 3 under `log_distance`.", least=1, most=10, live=True
    )
    sensitivity_dbm: float = setting(
        -85.0, "The weakest signal that is received.", least=-300, most=200, live=True
    )
    shadowing_db: float = setting(
        0.0, "Deviation of log-normal fading, drawn for each attempt.", least=0, most=50, live=True
    )
    fading: Literal["none", "rayleigh", "rician"] = setting(
        "none", "Multipath fading, drawn for each attempt.", live=True
    )
    rician_k_db: float = setting(10.0, "Direct over scattered power.", most=100, live=True)
    interferers: tuple[Interferer, ...] = setting((), "Steady sources of interference.", live=True)
    capture_db: float = setting(
        10.0, "How far a signal must stand above the interference.", live=True
    )

    def __attrs_post_init__(self) -> None:
        if self.model == "disk":
            changed = [
                field.name
                for field in attrs.fields(LinkSettings)
                if field.name in _RADIO_KEYS and getattr(self, field.name) != field.default
            ]
            changed += ["exponent"] * (self.exponent not in (None, 2))
            changed += ["radios" for radio in self.radios.values() if radio.power_dbm is not None]
            if changed:
                raise SettingError(changed[0], 'has no effect on a disk. Add model = "path_loss".')


_RADIO_KEYS = (
    *("power_dbm", "frequency", "sensitivity_dbm", "propagation", "correlated_shadowing"),
    *("shadowing_db", "fading", "rician_k_db", "interferers", "capture_db"),
)
