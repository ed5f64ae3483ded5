"""Turns a message's fields into what MessagePack holds, and back into equal values.

A value of exactly its annotated class travels bare. Any other, such as a subclass or a tuple under
`Any`, travels with a tag: its class's place in a list that goes with the packet.
"""

import collections
import dataclasses
import datetime
import decimal
import enum
import functools
import types
import typing
import uuid
from collections.abc import Callable
from itertools import repeat
from operator import call
from typing import Any, NamedTuple

import attrs
import msgspec
import numpy as np

from skyshoal.repeatable.order import CACHED_HASH, by_value

_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder().decode
_PLAIN = frozenset({type(None), bool, int, float, str, bytes})
_SEQUENCES = (list, tuple, set, frozenset, collections.deque)
_BY_MSGSPEC = (
    *(datetime.datetime, datetime.date, datetime.time, datetime.timedelta),
    *(decimal.Decimal, uuid.UUID),
)
BUILT_IN = (*_PLAIN, *_SEQUENCES, *_BY_MSGSPEC, dict, bytearray, complex, np.ndarray)
_set = object.__setattr__

Tags = list[type]


class Form(NamedTuple):
    pack: Callable[[Any, Tags], Any]
    unpack: Callable[[Any, Tags], Any]


def is_message(cls: type) -> bool:
    return attrs.has(cls) or dataclasses.is_dataclass(cls)


def can_travel(cls: type) -> bool:
    is_named_tuple = issubclass(cls, tuple) and hasattr(cls, "_fields")
    is_record = is_message(cls) or is_named_tuple or issubclass(cls, msgspec.Struct)
    return cls in BUILT_IN or is_record or issubclass(cls, enum.Enum | np.number | np.bool_)


def field_names(cls: Any) -> tuple[str, ...]:
    if attrs.has(cls):
        return tuple(field.name for field in attrs.fields(cls))
    if dataclasses.is_dataclass(cls):
        return tuple(field.name for field in dataclasses.fields(cls))
    return getattr(cls, "_fields", None) or getattr(cls, "__struct_fields__", ())


def _mismatch(value: Any, hint: Any) -> TypeError:
    return TypeError(f"{value!r:.60} is no {getattr(hint, '__name__', hint)}")


class Forms:
    """`hints_of` gives a class's annotations."""

    def __init__(self, hints_of: Callable[[type], dict[str, Any]]) -> None:
        self._hints_of = hints_of
        self._exact: dict[type, Form] = {}
        self._any = Form(self._pack_any, self._unpack_any)

    def exact(self, cls: type) -> Form:
        """For values of just this class."""
        if cls not in self._exact:
            if not can_travel(cls):
                raise TypeError(f"a {cls.__name__} cannot be sent")
            self._exact[cls] = self._bare(cls, ())
        return self._exact[cls]

    def annotated(self, hint: Any) -> Form:
        origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
        if hasattr(hint, "__supertype__"):  # a NewType
            return self.annotated(hint.__supertype__)
        if origin in (typing.Union, types.UnionType):
            others = [each for each in arguments if each is not type(None)]
            return _optional(self.annotated(others[0])) if len(others) == 1 else self._any
        if not isinstance(origin, type) or not can_travel(origin):
            return self._any
        if origin in _PLAIN:
            return _scalar(origin, self._pack_tagged, self._unpack_any)
        bare_pack, bare_unpack = self._bare(origin, arguments) if arguments else self.exact(origin)

        def pack(value: Any, tags: Tags) -> Any:
            if type(value) is origin:
                return bare_pack(value, tags)
            if isinstance(value, origin):
                return self._pack_tagged(value, tags)
            if origin is not tuple and issubclass(origin, tuple) and type(value) is tuple:
                return bare_pack(value, tags)  # it equals the named tuple that arrives
            raise _mismatch(value, hint)

        def unpack(data: Any, tags: Tags) -> Any:
            tagged = type(data) is msgspec.msgpack.Ext
            return self._unpack_any(data, tags) if tagged else bare_unpack(data, tags)

        return Form(pack, unpack)

    def _pack_any(self, value: Any, tags: Tags) -> Any:
        if type(value) in _PLAIN and (type(value) is not int or -(2**63) <= value < 2**64):
            return value
        if type(value) in (list, dict):
            return self.exact(type(value)).pack(value, tags)
        return self._pack_tagged(value, tags)

    def _pack_tagged(self, value: Any, tags: Tags) -> Any:
        cls = type(value)
        if cls not in tags:
            tags.append(cls)
        return msgspec.msgpack.Ext(tags.index(cls), _encode(self.exact(cls).pack(value, tags)))

    def _unpack_any(self, data: Any, tags: Tags) -> Any:
        if type(data) is msgspec.msgpack.Ext:
            return self.exact(tags[data.code]).unpack(_decode(data.data), tags)
        return data if type(data) in _PLAIN else self.exact(type(data)).unpack(data, tags)

    def _bare(self, cls: Any, arguments: tuple[Any, ...]) -> Form:
        if cls is dict:
            return self._mapping(*map(self.annotated, arguments or (Any, Any)))
        if cls is tuple and arguments and arguments[-1] is not ...:
            pack, unpack = self._row(arguments)
            return Form(pack, lambda data, tags: tuple(unpack(data, tags)))
        if cls in _SEQUENCES:
            return self._sequence(cls, arguments[0] if arguments else Any)
        if issubclass(cls, enum.Enum):
            return _converted(self._any, lambda member: member.value, cls)
        if cls is np.ndarray:
            return _converted(self._any, _flatten_array, _restore_array)
        if issubclass(cls, np.generic):
            return Form(lambda v, _: v.tobytes(), lambda data, _: np.frombuffer(data, cls)[0])
        if cls is int:  # past MessagePack's 64 bits
            return _converted(self._any, hex, lambda text: int(text, 16))
        if cls is complex:
            return _converted(self._any, lambda v: [v.real, v.imag], lambda pair: complex(*pair))
        if cls is bytearray:
            return _converted(self._any, bytes, bytearray)
        if cls in _BY_MSGSPEC:
            return _converted(self._any, msgspec.to_builtins, lambda t: msgspec.convert(t, cls))
        return self._record(cls)

    def _row(self, hints: tuple[Any, ...]) -> Form:
        forms = list(map(self.annotated, hints))
        # Where each item is a float, say, and is meant to be, nothing is left to do.
        plain = hints if all(hint in (float, str, bytes, bool) for hint in hints) else None

        def through(steps: list[Any]) -> Callable[[Any, Tags], list[Any]]:
            def apply(values: Any, tags: Tags) -> list[Any]:
                if plain and tuple(map(type, values)) == plain:
                    return list(values)
                if len(values) != len(steps):
                    raise TypeError(f"{values!r:.60} does not have {len(steps)} items")
                return list(map(call, steps, values, repeat(tags)))

            return apply

        return Form(through([f.pack for f in forms]), through([f.unpack for f in forms]))

    def _sequence(self, cls: Any, hint: Any) -> Form:
        pack_item, unpack_item = self.annotated(hint)
        # Long lists of numbers need no call for each item. An int may be too large to go bare.
        as_they_are = frozenset(each for each in _PLAIN if hint in (each, Any))
        fits = as_they_are - {int}

        def pack(value: Any, tags: Tags) -> Any:
            if cls in (set, frozenset):  # their order differs between processes
                value = by_value(value) or value
            if fits.issuperset(map(type, value)):
                return list(value)
            return [pack_item(item, tags) for item in value]

        def unpack(data: Any, tags: Tags) -> Any:
            if type(data) is not list:
                raise _mismatch(data, cls)
            if as_they_are.issuperset(map(type, data)):
                return cls(data)
            return cls([unpack_item(item, tags) for item in data])

        if cls is not collections.deque:
            return Form(pack, unpack)
        return Form(
            lambda value, tags: [pack(value, tags), value.maxlen],
            lambda data, tags: cls(unpack(data[0], tags), data[1]),
        )

    def _mapping(self, keys: Form, values: Form) -> Form:
        def pack(value: Any, tags: Tags) -> Any:
            pairs = [(keys.pack(k, tags), values.pack(v, tags)) for k, v in value.items()]
            if all(type(key) in _PLAIN for key, _ in pairs):
                return dict(pairs)
            return {(): pairs}  # no plain key looks like this one

        def unpack(data: Any, tags: Tags) -> Any:
            pairs = data[()] if () in data else data.items()
            return {keys.unpack(k, tags): values.unpack(v, tags) for k, v in pairs}

        return Form(pack, unpack)

    def _record(self, cls: Any) -> Form:
        """The copy is made without `__init__`, whose converters and defaults have had their say."""
        names = field_names(cls)

        @functools.cache  # on first use, since a class may hold its own kind
        def row() -> Form:
            hints = self._hints_of(cls)
            return self._row(tuple(hints.get(name, Any) for name in names))

        if issubclass(cls, tuple):
            return Form(
                lambda value, tags: row().pack(value, tags),
                lambda data, tags: tuple.__new__(cls, row().unpack(data, tags)),
            )
        cached = [
            name
            for base in cls.__mro__
            for name, member in vars(base).items()
            if isinstance(member, functools.cached_property)
        ]
        known = {*names, *cached, CACHED_HASH, "__orig_class__"}
        caches_hash = attrs.has(cls) and attrs.inspect(cls).hashability.name == "HASHABLE_CACHED"

        is_struct = issubclass(cls, msgspec.Struct)

        def pack(value: Any, tags: Tags) -> Any:
            try:
                data = row().pack(list(map(getattr, repeat(value), names)), tags)
            except AttributeError as error:
                raise TypeError(f"a field has no value: {error}") from None
            if attributes := getattr(value, "__dict__", None):  # as `__post_init__` may add
                others = {k: v for k, v in attributes.items() if k not in known}
                data += [self._pack_any(others, tags)] if others else []
            return data

        def unpack(data: Any, tags: Tags) -> Any:
            others = self._unpack_any(data.pop(), tags) if len(data) == len(names) + 1 else None
            values = row().unpack(data, tags)
            if is_struct:
                return cls(**dict(zip(names, values, strict=True)))
            message = object.__new__(cls)
            for name, value in zip(names, values):  # noqa: B905  # `strict` is slow
                _set(message, name, value)
            if others:
                vars(message).update(others)
            if caches_hash:
                _set(message, CACHED_HASH, None)
            return message

        return Form(pack, unpack)


def _scalar(cls: Any, pack_tagged: Any, unpack_any: Any) -> Form:
    def pack(value: Any, tags: Tags) -> Any:
        if type(value) is cls and (cls is not int or -(2**63) <= value < 2**64):
            return value
        if isinstance(value, np.generic) and type(value.item()) in _PLAIN:
            return pack(value.item(), tags)
        if type(value) is int and cls is float:
            return value if abs(value) <= 2**53 else pack_tagged(value, tags)
        if type(value) is bool and cls is int:
            return value
        if type(value) is bytearray and cls is bytes:
            return bytes(value)
        if isinstance(value, cls):
            return pack_tagged(value, tags)
        raise _mismatch(value, cls)

    def unpack(data: Any, tags: Tags) -> Any:
        if type(data) is cls:
            return data
        if type(data) is int and cls is float:
            return float(data)
        value = unpack_any(data, tags)
        if not isinstance(value, int | float if cls is float else cls):
            raise _mismatch(value, cls)
        return value

    return Form(pack, unpack)


def _optional(form: Form) -> Form:
    return Form(
        lambda value, tags: None if value is None else form.pack(value, tags),
        lambda data, tags: None if data is None else form.unpack(data, tags),
    )


def _converted(form: Form, there: Callable[[Any], Any], back: Callable[[Any], Any]) -> Form:
    return Form(
        lambda value, tags: form.pack(there(value), tags),
        lambda data, tags: back(form.unpack(data, tags)),
    )


def _flatten_array(array: "np.ndarray[Any, Any]") -> list[Any]:
    if array.dtype.hasobject:
        raise TypeError("an array of objects cannot be sent")
    return [np.lib.format.dtype_to_descr(array.dtype), list(array.shape), array.tobytes()]


def _restore_array(parts: list[Any]) -> "np.ndarray[Any, Any]":
    description, shape, content = parts
    dtype = np.lib.format.descr_to_dtype(description)
    return np.frombuffer(content, dtype).reshape(shape).copy()
