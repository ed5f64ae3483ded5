"""Tasks and futures whose order in a set follows from the program, and not from their addresses."""

import asyncio
from collections.abc import Iterable, Iterator
from typing import Any

from skyshoal.repeatable.order import Numbered


class Task(asyncio.Task[Any], Numbered):
    __slots__ = ("number", "owner")
    number: int
    owner: int

    def __hash__(self) -> int:
        return self.number


class Future(asyncio.Future[Any], Numbered):
    __slots__ = ("number",)
    number: int

    def __hash__(self) -> int:
        return self.number


class OrderedSet(set[Any]):
    """Yields its members in the order of their adding, for `asyncio.wait` and `as_completed`."""

    def __init__(self, members: Iterable[Any] = ()) -> None:
        self._added = dict.fromkeys(members)
        super().__init__(self._added)

    def add(self, member: Any) -> None:
        self._added[member] = None
        super().add(member)

    def __iter__(self) -> Iterator[Any]:
        # Operators such as |= change the set without a call of `add`.
        self._added = dict.fromkeys(filter(self.__contains__, (*self._added, *super().__iter__())))
        return iter(tuple(self._added))

    def pop(self) -> Any:
        for member in self:
            self.remove(member)
            return member
        return super().pop()
