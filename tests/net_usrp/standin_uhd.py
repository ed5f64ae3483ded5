"""A `flowgraph` file that also swaps UHD's source and sink for a cable made of files.

Every radio hears every burst, its own too, one after another. `args` names the cable's folder.
"""

import json
import time
from pathlib import Path

import numpy as np
import pmt
from gnuradio import gr, uhd
from worker.gmsk import receiver, transmitter  # noqa: F401

GAIN = 0.1
CHUNK = 1024


class End(gr.sync_block):
    def __init__(self, args, name, inputs, outputs):
        super().__init__(name, inputs, outputs)
        self.options = dict(pair.split("=") for pair in args.split(","))
        self.cable, self.told = Path(self.options["cable"]), {}
        self.notes = self.cable / f"{name}-{self.options['serial']}.json"

    def note(self, **settings):
        self.told.update(settings)
        self.notes.write_text(json.dumps(self.told))

    def set_samp_rate(self, rate):
        self.note(rate=100e6 / round(100e6 / rate))

    def get_samp_rate(self):
        return self.told["rate"]

    def set_center_freq(self, request, channel):
        self.note(frequency=min(request.target_freq, 2.2e9))

    def get_center_freq(self, channel):
        return self.told["frequency"]

    def set_gain(self, gain, channel):
        self.note(gain=min(round(2 * gain) / 2, 31.5))

    def get_gain(self, channel):
        return self.told["gain"]

    def get_gain_range(self, channel):
        return uhd.meta_range_t(0, 31.5, 0.5)

    def get_antennas(self, channel):
        return ["TX/RX", "RX2"]

    def set_antenna(self, antenna, channel):
        self.note(antenna=antenna)


class Source(End):
    def __init__(self, args, stream):
        super().__init__(args, "source", None, [np.complex64])
        self.random, self.heard, self.coming = np.random.default_rng(0), set(), np.zeros(0)

    def work(self, inputs, outputs):
        # A burst comes all at once, or a loaded machine would make the channel seem busy for long.
        first, count = self.nitems_written(0), min(CHUNK + len(self.coming), len(outputs[0]))
        fault = self.options.get("fault")
        if fault == "unplugged" and first > 50 * CHUNK:
            time.sleep(0.05)
            return 0
        for restart in range(2 if fault == "overflow" else first == 0):
            self.add_item_tag(0, first + restart, pmt.intern("rx_time"), pmt.PMT_T)
        samples = self.random.normal(0, 1e-4, 2 * count).view(complex)
        samples[: len(self.coming)] += self.coming[:count]
        outputs[0][:count], self.coming = samples, self.coming[count:]
        for file in sorted(set(self.cable.glob("*.npy")) - self.heard):
            self.heard.add(file)
            self.coming = np.concatenate([self.coming, np.zeros(512), GAIN * np.load(file)])
        time.sleep(CHUNK / self.told["rate"])
        return count


class Sink(End):
    def __init__(self, args, stream, length_tag):
        super().__init__(args, "sink", [np.complex64], None)
        self.tag, self.lengths, self.samples = pmt.intern(length_tag), [], np.zeros(0)

    def work(self, inputs, outputs):
        tags = self.get_tags_in_window(0, 0, len(inputs[0]), self.tag)
        self.lengths += [pmt.to_long(tag.value) for tag in tags]
        self.samples = np.concatenate([self.samples, inputs[0]])
        while self.lengths and len(self.samples) >= self.lengths[0]:
            burst, self.samples = np.split(self.samples, [self.lengths.pop(0)])
            unfinished = self.cable / f"{time.monotonic_ns():020}.part"
            with unfinished.open("wb") as file:
                np.save(file, burst)
            unfinished.rename(unfinished.with_suffix(".npy"))
        return len(inputs[0])


uhd.usrp_source, uhd.usrp_sink = Source, Sink
