"""Rewrites recorded_emane.json from a real EMANE, so that the codecs can be tested without one.

Radio 2 is 100 m north of radio 1, and radio 3 is 100 km away. Radio 1 sends three packets.
"""

import json
import tempfile
import time
from pathlib import Path

from skyshoal_net_emane import wire
from skyshoal_net_emane.drops import DROP_TABLES, SENT_TABLES
from skyshoal_net_emane.emulator import Emulator
from skyshoal_net_emane.settings import EmaneSettings


def record(emulator, folder):
    take_response, raw_responses, exchanges = wire.take_response, [], {}

    def keep(stream):
        before = bytes(stream)
        response = take_response(stream)
        if response is not None:
            raw_responses.append(before[: len(before) - len(stream)])
        return response

    def ask(name, request):
        response = emulator.wait(emulator.ask(request))
        exchanges[name] = {
            "request": wire.pack_request(response.reference, request).hex(),
            "response": raw_responses[-1].hex(),
        }

    wire.take_response = keep
    emulator.start(EmaneSettings(), [1, 2, 3], folder)
    ask("manifest", wire.manifest_query())
    (mac, phy), (_, near), (_, far) = (emulator.layers[radio] for radio in (1, 2, 3))
    events = {
        "locations": wire.location_event(
            [(1, 43, -78, 9), (2, 43.0009, -78, 9), (3, 43.9, -78, 9)]
        ),
        "path_loss": wire.path_loss_event(2, [(1, 80.5)]),
    }
    time.sleep(2)
    for event in events.values():
        emulator.announce(event)
    ask("power", wire.change_request(phy, "txpower", 7.0))
    time.sleep(1)
    packets = [(2, b"to two"), (wire.EVERYONE, b"to all"), (3, b"to three")]
    sent = [wire.pack_packet(1, *packet) for packet in packets]
    for raw in sent:
        emulator.transmit(1, raw)
    time.sleep(1)
    names = "LocationEventInfoTable", "PathlossEventInfoTable", "ReceivePowerTable"
    ask("radio_2", wire.tables_query(near, names))
    ask("sent", wire.tables_query(mac, SENT_TABLES))
    ask("drops_at_2", wire.tables_query(emulator.layers[2][0], DROP_TABLES))
    ask("drops_at_3", wire.tables_query(far, DROP_TABLES))
    return {
        "events": {name: event.hex() for name, event in events.items()},
        "sent": [raw.hex() for raw in sent],
        "received": [raw.hex() for _, raw, _ in emulator.receive()],
        "exchanges": exchanges,
    }


if __name__ == "__main__":
    emulator = Emulator()
    try:
        with tempfile.TemporaryDirectory() as folder:
            recording = record(emulator, Path(folder))
    finally:
        emulator.close()
    Path(__file__).with_name("recorded_emane.json").write_text(
        json.dumps(recording, indent=1) + "\n"
    )
