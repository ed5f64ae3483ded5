"""The loops over what vehicles have heard. Numba compiles them for all but small swarms.

A table has a row for each sender. The row lists the vehicles that have heard it, in ascending
order, and for each the latest packet that it heard. Deliveries come grouped by sender, so this
layout reads memory in order, where one by receiver would jump about.
"""

from skyshoal_common.compiled import Table, kernel


@kernel
def enter(
    lengths: Table,
    receivers: Table,
    packets: Table,
    levels: Table,
    stored_ids: Table,
    first_stored: int,
    sources: Table,
    counts: Table,
    attempt_receivers: Table,
    attempt_levels: Table,
    due: Table,
) -> bool:
    """Enters the attempts that are `due`. Returns False if a row ran out of room.

    Entering an attempt twice changes nothing, so the caller can widen the table and call again.
    """
    width, attempt = receivers.shape[1], 0
    for index in range(len(sources)):
        source, stored = sources[index], first_stored + index
        row, length, place = receivers[source], lengths[source], 0
        for _ in range(counts[index]):
            attempt += 1
            if not due[attempt - 1]:
                continue
            receiver = attempt_receivers[attempt - 1]
            if place > 0 and row[place - 1] >= receiver:  # most backends report them in order
                place = 0
            while place < length and row[place] < receiver:
                place += 1
            if place == length or row[place] != receiver:
                if length == width:
                    return False
                for later in range(length, place, -1):
                    row[later] = row[later - 1]
                    packets[source, later] = packets[source, later - 1]
                    levels[source, later] = levels[source, later - 1]
                row[place], packets[source, place] = receiver, stored
                lengths[source] = length = length + 1
            elif stored_ids[packets[source, place]] > stored_ids[stored]:
                continue  # it was overtaken on the way
            packets[source, place] = stored
            if len(attempt_levels):
                levels[source, place] = attempt_levels[attempt - 1]
    return True


@kernel
def select(
    lengths: Table,
    receivers: Table,
    packets: Table,
    fresh: Table,
    row_of: Table,
    rows: Table,
    places: Table,
) -> int:
    """Lists the entries whose packet is `fresh` and whose receiver has a row. Returns how many.

    `places` gets each one's index in the flattened table.
    """
    width, found = receivers.shape[1], 0
    for source in range(len(lengths)):
        for place in range(lengths[source]):
            row = row_of[receivers[source, place]]
            # Written every time and kept if wanted, which spares a branch that is hard to foresee.
            rows[found], places[found] = row, source * width + place
            found += (row >= 0) & fresh[packets[source, place]]
    return found


@kernel
def choose_nearest(rows: Table, distances: Table, chosen: Table) -> None:
    """Fills each row of `chosen` with its entries, nearest first. Unused places stay at -1."""
    last = chosen.shape[1] - 1
    for entry in range(len(rows)):
        best, distance = chosen[rows[entry]], distances[entry]
        if best[last] >= 0 and not distance < distances[best[last]]:
            continue
        place = last
        while place > 0 and (best[place - 1] < 0 or distance < distances[best[place - 1]]):
            best[place] = best[place - 1]
            place -= 1
        best[place] = entry
