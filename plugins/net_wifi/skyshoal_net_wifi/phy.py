"""A frame on the air, stage by stage, as every station in its reach hears it.

A signal's `outcome` is DELIVERED for as long as nothing has gone wrong with it.
"""

import math

from skyshoal_net_wifi.backoff import sense
from skyshoal_net_wifi.draws import fade, survives
from skyshoal_net_wifi.jit import compiled
from skyshoal_net_wifi.queues import packet_at
from skyshoal_net_wifi.state import (
    ACK,
    COLLISION,
    DATA,
    DELIVERED,
    HALF_DUPLEX,
    HEADER,
    NEVER,
    NO_PACKET,
    PAYLOAD,
    PHY_ERROR,
    PREAMBLE,
    SILENT,
    WEAK_SIGNAL,
    Air,
    Row,
)
from skyshoal_net_wifi.timers import FRAME, set_timer

_DETECTION_NS = 4000
"""How long a frame goes unnoticed. Stations that start within it of each other collide."""
_NEAR_FADING_METRES = 80
_NEGLIGIBLE_EXPONENT = 30


@compiled
def airtime_ns(mode: Row, size: int) -> int:
    symbols = math.ceil((8 * size + mode.service_bits) / mode.symbol_bits)
    time_ns: int = mode.header_ns + symbols * mode.symbol_ns + mode.extension_ns
    return time_ns


@compiled
def begin_frame(air: Air, me: int, now: int) -> None:
    """Adds the frame's power at every listener. Its `kind`, `to` and `end_ns` are set already."""
    rules, counts, sender = air.rules[0], air.counts[0], air.stations[me]
    sender.stage, sender.start_ns, sender.rssi_dbm = PREAMBLE, now, math.nan
    sender.locked = sender.candidate = 0
    sense(rules, air.timers, sender, now)
    sender.eifs_until_ns = 0
    sender.first_signal = counts.signals
    for row in range(sender.first_link, sender.first_link if sender.off else sender.last_link):
        link, signal = air.links[row], air.signals[counts.signals]
        signal.receiver, signal.power = link.receiver, link.power
        if rules.near_shape:
            near = link.distance < _NEAR_FADING_METRES
            signal.power *= fade(sender, rules.near_shape if near else rules.far_shape)
        if signal.power < rules.floor:
            continue
        counts.signals += 1
        if link.receiver == sender.to:
            sender.distance, sender.rssi_dbm = link.distance, 10 * math.log10(signal.power)
        listener = air.stations[link.receiver]
        signal.outcome = _why_deaf(listener)
        if listener.locked:
            _count_errors(air, listener, now)
        elif signal.outcome == DELIVERED and (
            not listener.candidate or signal.power > listener.candidate_power
        ):
            listener.candidate, listener.candidate_power = me, signal.power
        listener.power += signal.power
        listener.signals += 1
    sender.last_signal = counts.signals
    set_timer(air.timers, FRAME, me, now + _DETECTION_NS)


@compiled
def detect_preamble(air: Air, me: int, now: int) -> None:
    """A free listener locks on to the strongest new preamble, if it stands out from the rest."""
    rules, sender = air.rules[0], air.stations[me]
    mode = air.modes[sender.kind]
    for row in range(sender.first_signal, sender.last_signal):
        signal = air.signals[row]
        listener = air.stations[signal.receiver]
        if listener.candidate == me:
            listener.candidate = 0
            rest = rules.noise + listener.power - signal.power
            if signal.power >= max(rules.sensitivity, rules.preamble_sinr * rest):
                listener.locked, listener.signal, listener.errors = me, signal.power, 0
                listener.judged_ns = sender.start_ns + mode.preamble_ns
            else:
                signal.outcome = WEAK_SIGNAL
        elif signal.outcome == DELIVERED:
            signal.outcome = HALF_DUPLEX if listener.stage >= PREAMBLE else COLLISION
        sense(rules, air.timers, listener, now)
    sender.stage = HEADER
    set_timer(air.timers, FRAME, me, sender.start_ns + mode.header_ns)


@compiled
def end_header(air: Air, me: int, now: int) -> None:
    """A listener that cannot read the header lets go of the frame."""
    rules, sender = air.rules[0], air.stations[me]
    for row in range(sender.first_signal, sender.last_signal):
        signal = air.signals[row]
        if signal.outcome != DELIVERED:
            continue
        listener = air.stations[signal.receiver]
        if listener.locked == me:
            _count_errors(air, listener, now)
            if not survives(listener, listener.errors):
                signal.outcome, listener.locked = PHY_ERROR, 0
                sense(rules, air.timers, listener, now)
            listener.errors = 0
    sender.stage = PAYLOAD
    set_timer(air.timers, FRAME, me, sender.end_ns)


@compiled
def end_frame(air: Air, me: int, now: int) -> bool:
    """Settles every signal's outcome. Returns whether the frame reached the station it was for."""
    rules, sender, reached = air.rules[0], air.stations[me], False
    for row in range(sender.first_signal, sender.last_signal):
        signal = air.signals[row]
        listener = air.stations[signal.receiver]
        if listener.locked:
            _count_errors(air, listener, now)
        listener.signals -= 1
        # Rounding must not leave a trace of power behind.
        listener.power = listener.power - signal.power if listener.signals else 0.0
        if listener.locked == me:
            listener.locked = 0
            for_it = sender.to == signal.receiver
            if for_it and sender.kind == DATA:
                intact = _receive_packets(air, sender, listener)
            else:
                intact = survives(listener, listener.errors)
            listener.eifs_until_ns = 0 if intact else now + rules.eifs_extra_ns
            if not intact:
                signal.outcome = PHY_ERROR
            elif for_it:
                reached = True
            elif sender.to and sender.kind != ACK:  # leave the channel free for the answer
                nav_ns = now + rules.sifs_ns + sender.ack_ns
                listener.nav_until_ns = max(listener.nav_until_ns, nav_ns)
        elif signal.outcome == DELIVERED:  # it broke off
            signal.outcome = listener.off if listener.off else HALF_DUPLEX
        sense(rules, air.timers, listener, now)
    sender.stage = SILENT
    set_timer(air.timers, FRAME, me, NEVER)
    sense(rules, air.timers, sender, now)
    return reached


@compiled
def _why_deaf(listener: Row) -> int:
    if listener.off:
        return int(listener.off)
    if listener.stage >= PREAMBLE:
        return HALF_DUPLEX
    return COLLISION if listener.locked else DELIVERED


@compiled
def _count_errors(air: Air, listener: Row, now: int) -> None:
    """Accounts for the time since the interference last changed."""
    since_ns, sender = listener.judged_ns, air.stations[listener.locked]
    if now <= since_ns:
        return
    listener.judged_ns = now
    mode = air.modes[sender.kind]
    curve = mode.payload_errors if sender.stage == PAYLOAD else mode.header_errors
    rest = air.rules[0].noise + max(0.0, listener.power - listener.signal)
    if curve.slope * listener.signal > _NEGLIGIBLE_EXPONENT * rest:
        return
    rate = curve.scale * math.exp(-curve.slope * listener.signal / rest)
    listener.errors += rate * (now - since_ns)
    if sender.to == listener.id and sender.kind == DATA and sender.stage == PAYLOAD:
        number = sender.sending
        while number != NO_PACKET:
            packet = packet_at(air, number)
            overlap_ns = min(now, packet.end_ns) - max(since_ns, packet.start_ns)
            packet.errors += rate * max(0, overlap_ns)
            number = packet.next_in_frame


@compiled
def _receive_packets(air: Air, sender: Row, listener: Row) -> bool:
    """Each packet of a unicast frame has a checksum of its own. Returns whether any is intact."""
    number, intact = sender.sending, False
    while number != NO_PACKET:
        packet = packet_at(air, number)
        if packet.end_ns > packet.start_ns and survives(listener, packet.errors):
            intact = packet.received = True
            packet.rssi_dbm = sender.rssi_dbm
        number = packet.next_in_frame
    return intact
