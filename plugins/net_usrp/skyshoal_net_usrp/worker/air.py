"""Simulated air: each receiver demodulates the sum of the bursts that reach it, plus noise.

It runs on the scenario's clock and only where there are bursts. Silence costs nothing, and a
starved processor makes the run late without moving any burst against another.
"""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from .agenda import Agenda
from .framing import BROADCAST, SHORTEST_FRAME_BITS, Frame, Kind
from .mac import QUIET_SLOTS, Report, Station
from .modem import LEAD_BITS, Modem, Samples
from .setup import Setup

_STRONG_SNR = 100


class Burst(NamedTuple):
    frame: Frame
    start: float
    end: float
    samples: Samples
    snr: Mapping[int, float]
    """The signal-to-noise ratio at each other radio, not in dB."""


class Reception(NamedTuple):
    samples: Samples
    rssi_dbm: float


class Fate(NamedTuple):
    reason: str
    """Why the frame was lost; empty if it was not."""
    rssi_dbm: "float | None"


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
        # Demodulating now hides that work within the burst's time on the air.
        fates = self._fates(burst)
        self._agenda.after(airtime, lambda: self._arrive(burst, fates))
        return airtime

    def _arrive(self, burst: Burst, fates: Mapping[int, Fate]) -> None:
        frame = burst.frame
        if self._bursts[-1] is not burst:  # another has started since
            fates = self._fates(burst)
        for vehicle, (reason, rssi_dbm) in fates.items():
            if not reason:
                self.stations[vehicle].hear(frame, rssi_dbm, burst.end - burst.start)
            elif frame.kind != Kind.ACK:
                self._report("missed", vehicle, frame.source, frame.number, reason, rssi_dbm)

    def _fates(self, burst: Burst) -> dict[int, Fate]:
        """What each receiver makes of a burst, given the others that have started so far."""
        frame = burst.frame
        overlapping = [
            other
            for other in self._bursts
            if other is not burst and other.start < burst.end and other.end > burst.start
        ]
        # The other radios would demodulate a unicast only to discard it.
        receivers = list(burst.snr) if frame.destination == BROADCAST else [frame.destination]
        # Under Shannon's limit on the energy of a bit, no flowgraph could succeed.
        least_snr = math.log(2) * (SHORTEST_FRAME_BITS + 8 * len(frame.body)) / len(burst.samples)
        deaf = {each: "out_of_range" for each in receivers if burst.snr[each] < least_snr}
        deaf |= {other.frame.source: "half_duplex" for other in overlapping}
        receptions = {each: self._receive(burst, each) for each in receivers if each not in deaf}
        decoded = self._decode(burst, receptions)
        fates = {}
        for vehicle in receivers:
            collided = sum(other.snr.get(vehicle, 0) for other in overlapping) > 1
            reason = deaf.get(vehicle, "collision" if collided else "weak_signal")
            rssi_dbm = None if vehicle in deaf else receptions[vehicle].rssi_dbm
            fates[vehicle] = Fate("" if vehicle in decoded else reason, rssi_dbm)
        return fates

    def _decode(self, burst: Burst, receptions: Mapping[int, Reception]) -> set[int]:
        """The receivers whose samples give the frame back.

        Starting a flowgraph costs more than a burst does. So strong receptions go through it end
        to end, and only if a copy of the frame is missing are they tried one by one.
        """
        strong = {vehicle for vehicle in receptions if burst.snr[vehicle] > _STRONG_SNR}

        def all_decode(vehicles: Collection[int]) -> bool:
            samples = np.concatenate([receptions[vehicle].samples for vehicle in vehicles])
            return self._modem.demodulate(samples).count(burst.frame) == len(vehicles)

        decoded = strong if len(strong) > 1 and all_decode(strong) else set()
        return {vehicle for vehicle in receptions if vehicle in decoded or all_decode([vehicle])}

    def _receive(self, burst: Burst, vehicle: int) -> Reception:
        lead = self._modem.samples_in(LEAD_BITS)
        start = burst.start - lead / self._setup.sample_rate
        samples = self._at_antenna(vehicle, start, len(burst.samples) + 2 * lead)
        power = float(np.mean(np.abs(samples[lead:-lead]) ** 2))
        # A receiver's gain keeps its samples within full scale.
        samples /= math.sqrt(2 * power)
        return Reception(samples, self._setup.noise_dbm + 10 * math.log10(power))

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
