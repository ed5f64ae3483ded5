"""Real USRPs, through UHD. Each receives without a break, and transmits in bursts."""

import math
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pmt
from gnuradio import gr, pdu, uhd

from .agenda import Agenda
from .framing import Deframer, Found, Frame
from .mac import QUIET_SLOTS, Report, Station
from .modem import LENGTH_TAG, Modem, Samples, new_graph
from .setup import Refusal, Setup

_AMPLITUDE = 0.5
"""Of full scale. The DAC's filters overshoot, and would clip at 1."""
_POWER_TAG = pmt.intern("skyshoal_power")
_BLOCK = 256
"""Samples to a measurement of power."""
_FLOOR_SECONDS = 5
_GAIN_TOLERANCE_DB = 0.5
_TUNING_TOLERANCE = 1000.0
_WATCH_EVERY = 0.25

Post = Callable[[Callable[[], None]], None]
"""Hands a call from one of GNU Radio's threads to the main one."""


class Meter(gr.sync_block):  # type: ignore[misc]
    """Passes samples on, and measures them: for carrier sense, and as tags for RSSI."""

    def __init__(self, setup: Setup) -> None:
        super().__init__("meter", [np.complex64], [np.complex64])
        self.set_output_multiple(_BLOCK)
        self._rate, self._margin = setup.sample_rate, 10 ** (setup.sense_db / 10)
        self._recent: deque[float] = deque(
            maxlen=math.ceil(QUIET_SLOTS * setup.slot * setup.sample_rate / _BLOCK)
        )
        self._floors = deque([math.inf], maxlen=_FLOOR_SECONDS)
        self._second = 0
        self.busy = True
        self.restarts = 0
        """UHD stamps the time on the first sample, and on the first after each overflow."""
        self.fed_at: float | None = None

    def work(self, input_items: list[Samples], output_items: list[Samples]) -> int:
        (samples,), first = input_items, self.nitems_read(0)
        output_items[0][:] = samples
        powers = (np.abs(samples) ** 2).reshape(-1, _BLOCK).mean(axis=1).tolist()
        for index, power in enumerate(powers):
            middle = first + index * _BLOCK + _BLOCK // 2
            self.add_item_tag(0, middle, _POWER_TAG, pmt.from_double(power))
        self.restarts += len(self.get_tags_in_window(0, 0, len(samples), pmt.intern("rx_time")))
        if first // self._rate > self._second:
            self._second = int(first // self._rate)
            self._floors.append(math.inf)
        # A device starts with zeros, which would make plain noise look like a signal.
        self._floors[-1] = min([self._floors[-1], *filter(None, powers[first == 0 :])])
        self._recent.extend(powers)
        self.busy = max(self._recent) > self._margin * min(self._floors)
        self.fed_at = time.monotonic()
        return len(samples)


class FrameSink(gr.sync_block):  # type: ignore[misc]
    """Finds frames in the receiver's bits, each with the power at which it came."""

    def __init__(self, network: str, found: Callable[[Found, float], None]) -> None:
        super().__init__("frames", [np.uint8], None)
        self._deframer, self._found = Deframer(network), found
        self._powers: deque[tuple[int, Any]] = deque(maxlen=2048)

    def work(self, input_items: list[Any], _: list[Any]) -> int:
        (bits,) = input_items
        tags = self.get_tags_in_window(0, 0, len(bits), _POWER_TAG)
        self._powers.extend((tag.offset, tag.value) for tag in tags)
        for found in self._deframer.feed(bits):
            powers = [pmt.to_double(p) for at, p in self._powers if found.start <= at < found.end]
            self._found(found, float(np.mean(powers)) if powers else 0.0)
        return len(bits)


class Device:
    def __init__(
        self,
        setup: Setup,
        radio: dict[str, Any],
        modem: Modem,
        found: Callable[[Found, float], None],
    ) -> None:
        self.title = f"vehicle {radio['id']}'s USRP ({radio['args']})"
        stream = uhd.stream_args(cpu_format="fc32", channels=[0])
        try:
            source = uhd.usrp_source(radio["args"], stream)
            sink = uhd.usrp_sink(radio["args"], stream, LENGTH_TAG)
            for end, side in ((source, "rx"), (sink, "tx")):
                self._tune(end, setup, radio["frequency"], radio[f"{side}_antenna"])
                self._set_gain(end, f"{side}_gain_db", radio[f"{side}_gain_db"])
        except (RuntimeError, ValueError, LookupError) as error:
            cause = " ".join(str(error).split()).rstrip(".")
            raise Refusal(
                f"{self.title} could not be opened: {cause}. Check its "
                "power and cable, and compare `args` with what `uhd_find_devices` prints. "
                'To run without hardware, set frontend = "sim".'
            ) from None
        self.meter = Meter(setup)
        self._bursts = pdu.pdu_to_tagged_stream(gr.types.complex_t, LENGTH_TAG)
        # A burst that does not fit in the buffer would stall it for good.
        self._bursts.set_min_output_buffer(2 * modem.longest_burst())
        self._blocks = [
            source,
            self.meter,
            *modem.chain("receiver"),
            FrameSink(setup.network, found),
        ]
        self.graph = new_graph()
        self.graph.connect(*self._blocks)
        self.graph.connect(self._bursts, sink)
        self._blocks.append(sink)

    def transmit(self, samples: Samples) -> None:
        burst = pmt.init_c32vector(len(samples), (_AMPLITUDE * samples).tolist())
        self._bursts.to_basic_block()._post(pmt.intern("pdus"), pmt.cons(pmt.PMT_NIL, burst))

    def _tune(self, end: Any, setup: Setup, frequency: float, antenna: str) -> None:
        """UHD takes the nearest value that it can, and only logs it. Here that is an error."""
        end.set_samp_rate(setup.sample_rate)
        if not math.isclose(end.get_samp_rate(), setup.sample_rate, rel_tol=1e-4):
            raise Refusal(
                f"{self.title} cannot sample at {setup.sample_rate:g} Hz; its nearest rate is "
                f"{end.get_samp_rate():g}. Change `bitrate` or `samples_per_bit`."
            )
        # The oscillator is set aside, so that its leakage falls outside the channel. A device
        # that cannot shift the signal back digitally would then be off by that much.
        for offset in (setup.sample_rate, 0):
            end.set_center_freq(uhd.tune_request(frequency, offset), 0)
            if abs(end.get_center_freq(0) - frequency) <= _TUNING_TOLERANCE:
                break
        else:
            raise Refusal(
                f"{self.title} cannot tune to {frequency:g} Hz; its nearest is "
                f"{end.get_center_freq(0):g}. Set a `frequency` that its daughterboard covers."
            )
        if antenna:
            if antenna not in end.get_antennas(0):
                choices = ", ".join(end.get_antennas(0))
                raise Refusal(f"{self.title} has no antenna {antenna!r} there. Choices: {choices}.")
            end.set_antenna(antenna, 0)

    def _set_gain(self, end: Any, key: str, gain_db: float) -> None:
        """UHD clips a gain to the device's range without a word. Rounding to a step is allowed."""
        end.set_gain(gain_db, 0)
        actual, allowed = end.get_gain(0), end.get_gain_range(0)
        if abs(actual - gain_db) > max(allowed.step(), _GAIN_TOLERANCE_DB):
            raise Refusal(
                f"{self.title} took a gain of {actual:g} dB, not {gain_db:g}. Set `{key}` from "
                f"{allowed.start():g} to {allowed.stop():g}."
            )


class Devices:
    def __init__(self, setup: Setup, agenda: Agenda, report: Report, post: Post) -> None:
        self._setup, self._agenda, self._report, self._post = setup, agenda, report, post
        self._modem = Modem(setup)
        self._devices = {
            radio["id"]: Device(setup, radio, self._modem, partial(self._found, radio))
            for radio in setup.radios
        }
        self.stations = {each: Station(each, setup, agenda, self, report) for each in self._devices}

    def start(self) -> None:
        """Returns once every receiver has samples."""
        deadline = time.monotonic() + self._setup.patience
        for device in self._devices.values():
            device.graph.start()
        for device in self._devices.values():
            while device.meter.fed_at is None:
                if time.monotonic() > deadline:
                    raise self._silent(device)
                time.sleep(0.01)
        self._agenda.after(0, self._watch)

    def stop(self) -> None:
        for device in self._devices.values():
            device.graph.stop()
            device.graph.wait()

    def busy(self, vehicle: int) -> bool:
        return self._devices[vehicle].meter.busy

    def transmit(self, vehicle: int, frame: Frame) -> float:
        samples = self._modem.modulate(frame)
        self._devices[vehicle].transmit(samples)
        return time.monotonic() - self._agenda.now + len(samples) / self._setup.sample_rate

    def _found(self, radio: dict[str, Any], found: Found, power: float) -> None:
        full_scale = radio["full_scale_dbm"]
        rssi_dbm = full_scale + 10 * math.log10(power) if power and full_scale is not None else None
        airtime = (found.end - found.start) / self._setup.bitrate
        self._post(lambda: self.stations[radio["id"]].hear(found.frame, rssi_dbm, airtime))

    def _watch(self) -> None:
        for vehicle, device in self._devices.items():
            if time.monotonic() - (device.meter.fed_at or 0) > self._setup.patience:
                raise self._silent(device)
            counts, overflows = self.stations[vehicle].counts, device.meter.restarts - 1
            if overflows > 0 and not counts["overflows"]:
                self._report(
                    "warning",
                    f"{device.title} lost samples, because the modem fell behind it. Packets go "
                    "with them. Free a core, or lower `bitrate`.",
                )
            counts["overflows"] = max(0, overflows)
        self._agenda.after(_WATCH_EVERY, self._watch)

    def _silent(self, device: Device) -> Refusal:
        return Refusal(
            f"{device.title} has sent no samples for {self._setup.patience:g} s. "
            "Check its power and cable."
        )
