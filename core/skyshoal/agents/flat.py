"""A quicker way to the same bytes, for messages that hold only scalars and vectors of them."""

from collections.abc import Callable
from itertools import repeat
from typing import Any

import attrs
import msgspec

from skyshoal.agents.fields import field_names, is_message

_SCALARS = (bool, int, float, str, bytes)
_encode, _set = msgspec.msgpack.Encoder().encode, object.__setattr__


class Flat:
    """Its methods return None for any value that is not exactly as annotated."""

    def __init__(self, cls: type, hints: list[Any], vectors: dict[int, list[Any]]) -> None:
        self._cls, self._names, self._hints = cls, field_names(cls), hints
        self._vectors = list(vectors.items())
        row: Any = tuple(hints)
        self._decode = msgspec.msgpack.Decoder(tuple[row]).decode

    def has_only_fields(self, message: object) -> bool:
        return len(getattr(message, "__dict__", ())) in (0, len(self._names))

    def encode(self, message: object) -> bytes | None:
        try:
            values = [*map(getattr, repeat(message), self._names)]
            if [*map(type, values)] != self._hints:
                return None
            for place, hints in self._vectors:
                if [*map(type, values[place])] != hints:
                    return None
            attributes = getattr(message, "__dict__", None)
            return None if attributes and tuple(attributes) != self._names else _encode(values)
        except (AttributeError, OverflowError, ValueError):
            return None

    def decode(self, data: bytes) -> Any:
        try:
            values = self._decode(data)
        except msgspec.DecodeError:
            return None
        message: object = object.__new__(self._cls)
        for name, value in zip(self._names, values):  # noqa: B905  # `strict` is slow
            _set(message, name, value)
        return message


def flat_form(cls: type, hints_of: Callable[[type], dict[str, Any]]) -> Flat | None:
    def hints(record: type) -> list[Any]:
        return [*map(hints_of(record).get, field_names(record))]

    if not is_message(cls):
        return None
    if attrs.has(cls) and attrs.inspect(cls).hashability.name == "HASHABLE_CACHED":
        return None
    own, vectors = hints(cls), {}
    for place, hint in enumerate(own):
        if hint in _SCALARS:
            continue
        if not (isinstance(hint, type) and issubclass(hint, tuple) and field_names(hint)):
            return None
        vectors[place] = hints(hint)
        if hint.__dictoffset__ or not all(each in _SCALARS for each in vectors[place]):
            return None
    try:
        return Flat(cls, own, vectors)
    except (NameError, TypeError):  # msgspec could not read a named tuple's annotations
        return None
