"""The loops over what vehicles have heard. Numba compiles them for all but small swarms.

A table has a row for each sender. The row lists the vehicles that have heard it, in ascending
order, and for each the latest packet that it heard. Deliveries come grouped by sender, so this
layout reads memory in order, where one by receiver would jump about.
"""

from math import isnan, nan, sqrt

from skyshoal_common.compiled import Table, kernel

NO_ROOM, ALL_ENTERED = -1, 2**62


@kernel
def enter(
    lengths: Table,
    receivers: Table,
    packets: Table,
    levels: Table,
    newest: Table,
    places: Table,
    is_hosted: Table,
    ids: Table,
    sent_ns: Table,
    first_stored: int,
    after_ns: int,
    now_ns: int,
    delay_ns: int,
    time_ns: Table,
    counts: Table,
    attempt_receivers: Table,
    later_ns: Table,
    reasons: Table,
    attempt_levels: Table,
) -> int:
    """Enters the attempts that have arrived by `now_ns`. Those up to `after_ns` may be skipped.

    Returns the soonest that another may arrive, `ALL_ENTERED` or `NO_ROOM`. Entering an attempt
    twice changes nothing, so the caller can widen the table and call again.
    """
    next_ns, end, width = ALL_ENTERED, 0, receivers.shape[1]
    has_spread, has_drops, has_levels = len(later_ns) > 0, len(reasons) > 0, len(levels) > 0
    for index in range(len(counts)):
        start, end, stored = end, end + counts[index], first_stored + index
        first_ns = last_ns = base_ns = time_ns[index] + delay_ns
        if has_spread:
            for attempt in range(start, end):
                last_ns = max(last_ns, base_ns + later_ns[attempt])
        if first_ns <= sent_ns[stored]:
            first_ns = sent_ns[stored] + 1
            last_ns = max(last_ns, first_ns)
        if last_ns > now_ns:
            next_ns = min(next_ns, first_ns)
        if first_ns > now_ns or last_ns <= after_ns:
            continue

        source = ids[stored] >> 32
        length, may_be_overtaken = lengths[source], ids[stored] < newest[source]
        if not may_be_overtaken:
            newest[source] = ids[stored]
        for place in range(length):
            places[receivers[source, place]] = place
        for attempt in range(start, end):
            receiver = attempt_receivers[attempt]
            if (has_drops and reasons[attempt]) or (
                has_spread and base_ns + later_ns[attempt] > now_ns
            ):
                continue
            place = places[receiver]  # or what another sender left there
            if place >= length or receivers[source, place] != receiver:
                if not is_hosted[receiver]:
                    continue
                if length == width:
                    return NO_ROOM
                place = _insert(receivers, packets, levels, places, source, length, receiver)
                lengths[source] = length = length + 1
            elif may_be_overtaken and ids[packets[source, place]] > ids[stored]:
                continue
            packets[source, place] = stored
            if has_levels:
                levels[source, place] = attempt_levels[attempt] if len(attempt_levels) else nan
    return next_ns


@kernel
def _insert(
    receivers: Table,
    packets: Table,
    levels: Table,
    places: Table,
    source: int,
    length: int,
    receiver: int,
) -> int:
    """Makes a place for a new receiver in a sender's row, and returns it."""
    place = length
    while place > 0 and receivers[source, place - 1] > receiver:
        receivers[source, place] = receivers[source, place - 1]
        packets[source, place] = packets[source, place - 1]
        if len(levels):
            levels[source, place] = levels[source, place - 1]
        places[receivers[source, place]] = place
        place -= 1
    receivers[source, place], places[receiver] = receiver, place
    return place


@kernel
def select(
    lengths: Table,
    receivers: Table,
    packets: Table,
    levels: Table,
    sent_ns: Table,
    since_ns: int,
    row_of: Table,
    found_rows: Table,
    found_packets: Table,
    found_levels: Table,
) -> int:
    """Lists the entries sent from `since_ns` on whose receiver has a row.

    Returns how many, or `NO_ROOM`.
    """
    found, has_levels = 0, len(levels) > 0
    for source in range(len(lengths)):
        if found + lengths[source] >= len(found_rows):
            return NO_ROOM
        for place in range(lengths[source]):
            # Written every time and kept if wanted, which spares a branch that is hard to foresee.
            found_rows[found] = row = row_of[receivers[source, place]]
            found_packets[found] = packet = packets[source, place]
            if has_levels:
                found_levels[found] = levels[source, place]
            found += (row >= 0) & (sent_ns[packet] >= since_ns)
    return found


@kernel
def describe(
    ids: Table, sent_ns: Table, now_ns: int, packets: Table, sources: Table, ages: Table
) -> None:
    """The sources and ages of stored packets. The first, which is a blank, gets zeros."""
    for entry in range(len(packets)):
        packet = packets[entry]
        sources[entry] = ids[packet] >> 32
        ages[entry] = (now_ns - sent_ns[packet]) / 1e9 if packet else 0.0


@kernel
def measure(rows: Table, positions: Table, said: Table, distances: Table) -> None:
    """How far each entry's receiver is from the position that its payload begins with."""
    for entry in range(len(rows)):
        row = rows[entry]
        east = said[entry, 0] - positions[row, 0]
        north = said[entry, 1] - positions[row, 1]
        up = said[entry, 2] - positions[row, 2]
        distances[entry] = sqrt(east * east + north * north + up * up)


@kernel
def choose_nearest(
    rows: Table, packets: Table, distances: Table, chosen: Table, chosen_distances: Table
) -> None:
    """Fills each row of `chosen` with its packets, nearest first. Unused places stay at 0."""
    last = chosen.shape[1] - 1
    for entry in range(len(rows)):
        row, distance = rows[entry], distances[entry]
        if chosen[row, last] and not _is_nearer(distance, chosen_distances[row, last]):
            continue
        place = last
        while place > 0 and (
            not chosen[row, place - 1] or _is_nearer(distance, chosen_distances[row, place - 1])
        ):
            chosen[row, place] = chosen[row, place - 1]
            chosen_distances[row, place] = chosen_distances[row, place - 1]
            place -= 1
        chosen[row, place], chosen_distances[row, place] = packets[entry], distance


@kernel
def _is_nearer(distance: float, other: float) -> bool:
    """NaN is the farthest. By `<` alone it would keep its place, and shut out all that follow."""
    return not (distance >= other or isnan(distance))
