"""Typed messages: an attrs instance travels as the MessagePack array of its fields."""

import contextlib
import pkgutil
import sys
import typing
from collections.abc import Callable
from typing import Any

import attrs
import msgspec

from skyshoal.json_values import plain

_encode = msgspec.msgpack.Encoder(enc_hook=plain).encode


class Kind:
    def __init__(self, cls: Any, name: str) -> None:
        self.name, self.cls = name, cls
        fields = [field for field in attrs.fields(cls) if field.init]
        self._names = [field.name for field in fields]
        self._keywords = [field.alias for field in fields if field.kw_only] and [
            field.alias for field in fields
        ]
        hints = typing.get_type_hints(cls)
        shape: Any = tuple(hints.get(name, Any) for name in self._names)
        self._decode: Callable[[bytes], Any] = msgspec.msgpack.Decoder(tuple[shape]).decode
        self._frozen = attrs.inspect(cls).is_frozen

    def encode(self, message: object) -> bytes:
        data = _encode([getattr(message, name) for name in self._names])
        try:
            self._decode(data)  # so that a wrong field is the sender's error, not a receiver's
        except msgspec.ValidationError as error:
            raise TypeError(f"{message!r} does not match its annotations: {error}") from None
        return data

    def decode(self, data: bytes) -> Any:
        values = self._decode(data)
        if self._keywords:
            return self.cls(**dict(zip(self._keywords, values, strict=True)))
        return self.cls(*values)

    def can_share(self, message: object) -> bool:
        """Whether receivers may hold one instance, because none of them can change it."""
        try:
            hash(message)
        except TypeError:
            return False
        return self._frozen


class Kinds:
    """The message classes that a host has met, by class and by name."""

    def __init__(self) -> None:
        self._by_class: dict[type, Kind] = {}
        self._by_name: dict[str, Kind] = {}

    def encode(self, message: object) -> tuple[bytes, str]:
        cls = type(message)
        if cls not in self._by_class:
            if isinstance(message, bytes | bytearray | memoryview):
                return bytes(message), ""
            if not attrs.has(cls):
                raise TypeError(f"send bytes or an instance of an attrs class, not {cls.__name__}")
            name = f"{cls.__module__}:{cls.__qualname__}"
            self._by_class[cls] = self._by_name[name] = Kind(cls, name)
        kind = self._by_class[cls]
        return kind.encode(message), kind.name

    def named(self, name: str) -> Kind:
        if name not in self._by_name:
            self._by_name[name] = Kind(_find(name), name)
        return self._by_name[name]


def _find(name: str) -> type:
    """The name may have come over a real link, so it must never cause an import."""
    found: Any = None
    if name.partition(":")[0] in sys.modules:
        with contextlib.suppress(AttributeError, ValueError):
            found = pkgutil.resolve_name(name)
    if not isinstance(found, type) or not attrs.has(found):
        raise LookupError(
            f"a message of class {name} arrived, which this process does not know. Define it at "
            "the top level of a module that the receiving agent imports"
        )
    return found
