"""Simulated air: each receiver demodulates the sum of the bursts that reach it, plus noise.

It runs on the scenario's clock and only where there are bursts. Silence costs nothing, and a
starved processor makes the run late without moving any burst against another.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .agenda import Agenda
from .framing import BROADCAST, SHORTEST_FRAME_BITS, Frame, Kind
from .mac import QUIET_SLOTS, Report, Station
from .modem import LEAD_BITS, Modem, Samples
from .setup import Setup


class Burst(NamedTuple):
    frame: Frame
    start: float
    end: float
    samples: Samples
    snr: Mapping[int, float]
    """At each other radio, as a ratio."""


class Air:
    def __init__(self, setup: Setup, agenda: Agenda, report: Report) -> None:
        self._setup, self._agenda, self._report = setup, agenda, report
        self._modem = Modem(setup)
        vehicles = [radio["id"] for radio in setup.radios]
        self.stations = {each: Station(each, setup, agenda, self, report) for each in vehicles}
        self._random = {each: np.random.default_rng([setup.seed, each]) for each in vehicles}
        tolerance = setup.frequency * setup.oscillator_ppm / 1e6
        self._mistuning = {v: rng.uniform(-1, 1) * tolerance for v, rng in self._random.items()}
        self._snr: dict[int, dict[int, float]] = {}
        self._bursts: list[Burst] = []
        self._memory = max(QUIET_SLOTS * setup.slot, LEAD_BITS / setup.bitrate)

    def hear_at(self, source: int, levels_dbm: list[float]) -> None:
        """Sets how strongly each radio, in order, hears the bursts that `source` starts next."""
        self._snr[source] = {
            vehicle: 10 ** ((level - self._setup.noise_dbm) / 10)
            for vehicle, level in zip(self.stations, levels_dbm)  # noqa: B905
            if vehicle != source
        }

    def busy(self, vehicle: int) -> bool:
        since = self._agenda.now - QUIET_SLOTS * self._setup.slot
        snr = sum(burst.snr.get(vehicle, math.inf) for burst in self._bursts if burst.end > since)
        return bool(1 + snr > 10 ** (self._setup.sense_db / 10))

    def transmit(self, vehicle: int, frame: Frame) -> float:
        now, samples = self._agenda.now, self._modem.modulate(frame)
        samples /= np.sqrt(np.mean(np.abs(samples) ** 2))
        airtime = len(samples) / self._setup.sample_rate
        burst = Burst(frame, now, now + airtime, samples, self._snr[vehicle])
        earliest = min((each.start for each in self._bursts if each.end >= now), default=now)
        self._bursts = [each for each in self._bursts if each.end > earliest - self._memory]
        self._bursts.append(burst)
        self._agenda.after(airtime, lambda: self._arrive(burst))
        return airtime

    def _arrive(self, burst: Burst) -> None:
        frame = burst.frame
        # The other radios would demodulate a unicast only to discard it.
        for vehicle in burst.snr if frame.destination == BROADCAST else [frame.destination]:
            reason, rssi_dbm = self._receive(burst, vehicle)
            if not reason:
                self.stations[vehicle].hear(frame, rssi_dbm, burst.end - burst.start)
            elif frame.kind != Kind.ACK:
                self._report("missed", vehicle, frame.source, frame.number, reason, rssi_dbm)

    def _receive(self, burst: Burst, vehicle: int) -> "tuple[str, float | None]":
        """Why the frame did not come through, if it did not, and the power that was measured."""
        setup = self._setup
        overlapping = [
            other
            for other in self._bursts
            if other is not burst and other.start < burst.end and other.end > burst.start
        ]
        if any(other.frame.source == vehicle for other in overlapping):
            return "half_duplex", None
        # Under Shannon's limit on the energy of a bit, no flowgraph could succeed.
        bits = SHORTEST_FRAME_BITS + 8 * len(burst.frame.body)
        if burst.snr[vehicle] * len(burst.samples) / bits < math.log(2):
            return "out_of_range", None
        lead = self._modem.samples_in(LEAD_BITS)
        start = burst.start - lead / setup.sample_rate
        samples = self._at_antenna(vehicle, start, len(burst.samples) + 2 * lead)
        power = np.mean(np.abs(samples[lead:-lead]) ** 2)
        rssi_dbm = setup.noise_dbm + 10 * math.log10(power)
        # A receiver's gain keeps its samples within full scale.
        if burst.frame in self._modem.demodulate(samples / np.sqrt(2 * power)):
            return "", rssi_dbm
        collided = sum(other.snr[vehicle] for other in overlapping) > 1
        return "collision" if collided else "weak_signal", rssi_dbm

    def _at_antenna(self, vehicle: int, start: float, count: int) -> Samples:
        """Samples from `start` on, scaled so that the noise has unit power."""
        rate, random = self._setup.sample_rate, self._random[vehicle]
        total: Samples = random.standard_normal(2 * count, np.float32).view(np.complex64)
        total *= math.sqrt(0.5)
        for burst in self._bursts:
            offset = round((burst.start - start) * rate)
            first, last = max(offset, 0), min(offset + len(burst.samples), count)
            if first < last and vehicle in burst.snr:
                hertz = self._mistuning[burst.frame.source] - self._mistuning[vehicle]
                turns = random.random() + hertz / rate * np.arange(last - first)
                carrier = math.sqrt(burst.snr[vehicle]) * np.exp(2j * np.pi * turns)
                total[first:last] += carrier * burst.samples[first - offset : last - offset]
        return total
