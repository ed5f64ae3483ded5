"""The order in which ArduPilot runs a mission's items."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from skyshoal import ScenarioError
from skyshoal_planner.missions.items import Cmd, Item

_FOR_EVER = -1


class Stage(NamedTuple):
    navigation: Item
    alongside: list[Item]
    """The items before it in the file, which run while it is flown."""


def stages(items: Sequence[Item], most_repeats: float = math.inf) -> Iterator[Stage]:
    """Follows the jumps. With `most_repeats`, an endless mission ends after so many laps."""
    backwards = list(enumerate(items))[::-1]  # so that the first of a name wins
    targets = {(Cmd.JUMP, item.number): index for index, item in backwards}
    targets |= {
        (Cmd.JUMP_TO_TAG, int(item.params[0])): index
        for index, item in backwards
        if item.command == Cmd.TAG
    }
    # As in ArduPilot 4.6, an inner loop that has run out stays so on the outer loop's next lap.
    taken: Counter[int] = Counter()
    idle_jumps: set[int] = set()  # the endless ones taken since the last move
    index = 0
    alongside: list[Item] = []
    while index < len(items):
        item, index = items[index], index + 1
        if item.navigates:
            yield Stage(item, alongside)
            alongside, idle_jumps = [], set()
        elif item.command not in (Cmd.JUMP, Cmd.JUMP_TO_TAG):
            alongside.append(item)
        else:
            name, repeats = map(int, item.params[:2])
            target = targets.get((Cmd(item.command), name))
            if target is None:
                kind = "item" if item.command == Cmd.JUMP else "tag"
                raise ScenarioError(f"item {item.number}: there is no {kind} {name} to jump to")
            if repeats == _FOR_EVER:
                if index in idle_jumps:
                    raise ScenarioError(f"item {item.number}: it jumps for ever, and never moves")
                if taken[index] >= most_repeats:
                    return
                idle_jumps.add(index)
            if repeats == _FOR_EVER or taken[index] < min(repeats, most_repeats):
                taken[index] += 1
                index = target
