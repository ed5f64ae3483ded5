"""The bridge's two promises to the clock: windows leave no trace, and its bounds hold."""

import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skyshoal_net_ns3 import build, model
from skyshoal_net_ns3.settings import Ns3Settings
from skyshoal_net_ns3.wire import Bridge, Verb

pytestmark = [pytest.mark.needs("ns-3"), pytest.mark.slow]

START_NS, END_NS = 10**9, 60 * 10**9
# East, north, up and velocity. The ends are hidden from each other.
STATES = np.array([[east, 0, 10, 0, 3, 0] for east in (0, 10, 60, 120)], float)

sends = st.lists(
    st.tuples(
        st.integers(0, 400).map(lambda tick: START_NS + 10_000 * tick),
        st.integers(1, 4),
        st.integers(0, 4),
        st.integers(0, 80),
    ).filter(lambda send: send[1] != send[2]),
    min_size=1,
    max_size=25,
).map(sorted)


def outcomes(folder, keys, sends, stepwise):
    """With `stepwise`, it stops at every bound and just before it. Otherwise it runs through."""
    keys = dict(keys)
    routing = keys.pop("routing", "none")
    words = model.words({"rng_run": 1, **model.arguments(Ns3Settings(**keys), routing)})
    bridge, rows = Bridge([build.bridge(), *words], folder), []

    def advance(until_ns):
        reply, new = bridge.ask(Verb.ADVANCE, until_ns), []
        if attempts := reply.attempts:
            fates = [(packet, at) for packet, at, count in attempts.fates for _ in range(count)]
            receivers = np.frombuffer(attempts.receivers, np.uint16).tolist()
            columns = zip(fates, attempts.later_ns, receivers, attempts.reasons, strict=True)
            new += [(packet, at + later, to, why) for (packet, at), later, to, why in columns]
        new += [(packet, at, to, why) for packet, at, _, to, why, last in reply.parts if not last]
        rows.extend(new)
        return reply.next_delivery_ns, [at for _, at, _, why in new if why == 0]

    def creep(now_ns, until_ns):
        bound_ns, _ = advance(now_ns)
        while bound_ns is not None and bound_ns <= until_ns:
            assert bound_ns > now_ns
            assert advance(bound_ns - 1)[1] == []
            now_ns = bound_ns
            bound_ns, arrivals = advance(now_ns)
            assert set(arrivals) <= {now_ns}
        assert advance(until_ns)[1] == []

    try:
        greeting = bridge.join([1, 2, 3, 4])
        bridge.order(Verb.RANGE, 0, struct.pack("d", 100))
        bridge.order(Verb.MOVE, 0, STATES.tobytes())
        ends = [send[0] for send in sends[1:]] + [END_NS]
        for packet, (at, source, to, size) in enumerate(sends):
            bridge.order(Verb.SEND, at, bytes(size), source, to, packet)
            if stepwise:
                creep(at, ends[packet])
        assert advance(END_NS + 10**11)[0] is None
    finally:
        bridge.close()
    assert {row[0] for row in rows} == set(range(len(sends)))
    for packet, at, _, why in rows:
        sent_ns, _, _, size = sends[packet]
        assert why or at >= sent_ns + greeting.shortest_ns + size * greeting.ns_per_byte
    return sorted(rows)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"profile": "ub-anc", "routing": "aodv"},
        {"standard": "802.11a", "bitrate": 54e6, "routing": "dsdv", "fading": "rayleigh"},
        {"standard": "802.11n", "attributes": {"ns3::WifiMac::BE_MaxAmsduSize": 3839}},
        {"standard": "802.15.4"},
    ],
    ids=str,
)
@settings(max_examples=6)
@given(sends=sends)
def test_stopping_at_every_bound_changes_nothing(tmp_path, keys, sends):
    assert outcomes(tmp_path, keys, sends, True) == outcomes(tmp_path, keys, sends, False)
