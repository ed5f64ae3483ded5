"""The settings of the USRP backend."""

import math
from pathlib import Path
from typing import Any, Literal

import attrs

from skyshoal.backend import SettingError, setting
from skyshoal_common.propagation import PropagationSettings

_THERMAL_NOISE_DBM_PER_HZ = -174.0
_SIMULATED_FREQUENCY = 2.4e9
_SLOTS = {"sim": 0.0001, "uhd": 0.001}


@attrs.frozen
class Radio:
    args: str = setting("", 'uhd: which device, as in "addr=192.168.10.2" or "serial=30AD2C5".')
    frequency: float | None = setting(None, "uhd: in place of the network's.", least=1)
    tx_gain_db: float = setting(0.0, "uhd: transmit gain; 0 is the least.", least=0, most=100)
    rx_gain_db: float = setting(20.0, "uhd: receive gain.", least=0, most=100)
    tx_antenna: str = setting("", 'uhd: the port to send from, as in "TX/RX".')
    rx_antenna: str = setting("", 'uhd: the port to listen on, as in "RX2".')
    full_scale_dbm: float | None = setting(
        None, "uhd: the input power that fills the converter at this gain. RSSI needs it."
    )
    power_dbm: float | None = setting(None, "sim: in place of the network's.", least=-200, most=60)


@attrs.frozen
class UsrpSettings(PropagationSettings):
    frontend: Literal["sim", "uhd"] = setting("sim", "Simulated air, or real USRPs.")
    frequency: float | None = setting(
        None, "Carrier in Hz. uhd has no default; sim takes 2.4e9.", least=1, most=1e12
    )
    radios: dict[int, Radio] = setting(dict, "Each vehicle's radio, by id.")
    bitrate: float = setting(125_000.0, "Bits a second on the air.", least=1000, most=1e7)
    samples_per_bit: int = setting(4, "The sample rate over `bitrate`.", least=2, most=64)
    flowgraph: Path | None = setting(None, "A Python file with your own modem, in place of GMSK.")
    mtu: int = setting(1500, "The largest payload in bytes.", least=1, most=4096)
    queue: int = setting(100, "Packets that may wait behind the one being sent.", least=0)
    listen: bool = setting(True, "Back off at random, and send only into a quiet channel.")
    sense_db: float = setting(
        6.0, "How far above the noise the channel is busy.", above=0, most=200
    )
    slot: float | None = setting(
        None, "The unit of backoff. Default: 0.0001 on sim, 0.001 on uhd.", least=1e-6, most=1
    )
    ack: bool = setting(False, "Acknowledge unicasts, and repeat those that get no answer.")
    retries: int = setting(3, "With `ack`: repeats before giving up.", least=0, most=100)
    ack_timeout: float = setting(0.05, "Seconds to wait for an answer.", above=0, most=60)
    power_dbm: float = setting(0.0, "sim: transmit power.", least=-200, most=60, live=True)
    exponent: float | None = setting(
        None,
        "sim: of path loss; 2 if unset, or 3 under `log_distance`.",
        least=1,
        most=10,
        live=True,
    )
    noise_figure_db: float = setting(8.0, "sim: the receiver's own noise.", least=0, most=100)
    oscillator_ppm: float = setting(
        2.0, "sim: each radio is mistuned by up to this much, seeded.", least=0, most=1000
    )
    paced: bool = setting(True, "sim: keep to the wall clock. False runs as fast as it can.")
    python: str | None = setting(
        None, "The Python that has GNU Radio. Default: the first on PATH that does."
    )
    patience: float = setting(
        10.0, "Seconds of silence from the worker or a device that fail the run.", above=0, most=1e6
    )

    def __attrs_post_init__(self) -> None:
        if self.frontend == "uhd" and not self.paced:
            raise SettingError("paced", "real radios keep to the wall clock. Remove it.")

    @property
    def sample_rate(self) -> float:
        return self.bitrate * self.samples_per_bit

    @property
    def noise_dbm(self) -> float:
        """Over the whole sampled band, which is what SNR is measured against."""
        bandwidth_db = 10 * math.log10(self.sample_rate)
        return _THERMAL_NOISE_DBM_PER_HZ + bandwidth_db + self.noise_figure_db

    @property
    def simulated_frequency(self) -> float:
        return self.frequency or _SIMULATED_FREQUENCY

    @property
    def slot_time(self) -> float:
        return self.slot or _SLOTS[self.frontend]

    def radio(self, vehicle: int) -> Radio:
        """A vehicle's radio, with the network's values where it has none of its own."""
        radio = self.radios.get(vehicle, Radio())
        shared: dict[str, Any] = {"frequency": self.frequency, "power_dbm": self.power_dbm}
        return attrs.evolve(radio, **{k: v for k, v in shared.items() if getattr(radio, k) is None})
