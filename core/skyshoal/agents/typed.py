"""Typed messages: an instance travels as the MessagePack array of its fields, and arrives equal."""

import contextlib
import dataclasses
import enum
import inspect
import sys
import types
import typing
from functools import cache, lru_cache, partial
from itertools import repeat
from typing import Any

import attrs
import msgspec
import numpy as np

from skyshoal.agents.fields import BUILT_IN, Forms, Tags, can_travel, field_names, is_message
from skyshoal.agents.flat import Flat, flat_form
from skyshoal.scenario.modules import UserModules

_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder().decode
_FIXED_COLLECTIONS: Any = tuple, frozenset
_UNCHANGEABLE = frozenset({type(None), bool, int, float, complex, str, bytes})


class Kind:
    """A message's class, followed by the classes that its tags stand for."""

    def __init__(self, classes: Tags, forms: Forms, flat: Flat | None) -> None:
        self._classes, self._unpack = classes, forms.exact(classes[0]).unpack
        self._flat = flat if len(classes) == 1 else None
        self._is_frozen = _frozen_fields(classes[0]) is not None

    def decode(self, data: bytes) -> Any:
        if self._flat and (message := self._flat.decode(data)) is not None:
            return message
        try:
            return self._unpack(_decode(data), self._classes)
        except (AttributeError, RecursionError) as error:  # a peer on a real link may send anything
            raise ValueError(str(error)) from None

    def can_share(self, message: object) -> bool:
        """Whether receivers may hold one instance, because none of them can change it."""
        if self._flat and self._flat.has_only_fields(message):
            return self._is_frozen
        return _is_unchangeable(message)


def _is_unchangeable(value: Any) -> bool:
    cls: Any = type(value)
    if cls in _UNCHANGEABLE:
        return True
    if (names := _frozen_fields(cls)) is not None:
        parts = [*map(getattr, repeat(value), names), *getattr(value, "__dict__", {}).values()]
    elif isinstance(value, _FIXED_COLLECTIONS):
        parts = value
    else:
        return isinstance(value, enum.Enum | np.number | np.bool_)
    return _UNCHANGEABLE.issuperset(map(type, parts)) or all(map(_is_unchangeable, parts))


@lru_cache(maxsize=256)
def _frozen_fields(cls: Any) -> tuple[str, ...] | None:
    if attrs.has(cls):
        frozen = attrs.inspect(cls).is_frozen
    else:
        frozen = dataclasses.is_dataclass(cls) and cls.__dataclass_params__.frozen  # type: ignore[union-attr]
    return field_names(cls) if frozen else None


class Kinds:
    """The message classes that a host has met, by class and by name."""

    def __init__(self, modules: UserModules) -> None:
        self._modules, self._forms = modules, Forms(self._hints)
        self._names: dict[tuple[type, ...], str] = {}
        self._classes: dict[str, type] = {_name(cls): cls for cls in BUILT_IN}
        self._kinds: dict[str, Kind] = {}
        self._flat = cache(partial(flat_form, hints_of=self._hints))

    def encode(self, message: object) -> tuple[bytes, str]:
        cls: Any = type(message)
        if (cls,) not in self._names:
            if isinstance(message, bytes | bytearray | memoryview):
                return bytes(message), ""
            if not is_message(cls) and cls is not np.ndarray:
                raise TypeError(
                    "send bytes, a numpy array, or an instance of a dataclass or an attrs class, "
                    f"not {cls.__name__}"
                )
        elif (flat := self._flat(cls)) and (quick := flat.encode(message)):
            return quick, self._names[cls,]
        tags = [cls]
        try:
            data = _encode(self._forms.exact(cls).pack(message, tags))
        except (TypeError, ValueError) as error:
            raise TypeError(
                f"a {cls.__name__} would not arrive as it is, by its annotations: {error}"
            ) from None
        except RecursionError:
            raise TypeError(f"a {cls.__name__} that holds itself cannot be sent") from None
        if (classes := tuple(tags)) not in self._names:
            self._names[classes] = " ".join(map(self._register, classes))
        return data, self._names[classes]

    def named(self, name: str) -> Kind:
        if name not in self._kinds:
            classes = [self._classes.get(each) or self._find(each) for each in name.split(" ")]
            self._kinds[name] = Kind(classes, self._forms, self._flat(classes[0]))
        return self._kinds[name]

    def _register(self, cls: type) -> str:
        """A class defined inside a function is a new one at each call, under the same name."""
        name = _name(cls)
        while self._classes.setdefault(name, cls) is not cls:
            name += "+"
        return name

    def _hints(self, cls: type) -> dict[str, Any]:
        """A name that is imported for type checkers alone, or is local, stands for anything."""
        hints = {}
        with self._modules:
            for base in reversed(cls.__mro__):
                namespace = getattr(sys.modules.get(base.__module__), "__dict__", {})
                with contextlib.suppress(NameError):
                    for name, hint in inspect.get_annotations(base).items():
                        hints[name] = _evaluate(hint, namespace)
        return hints

    def _find(self, name: str) -> type:
        """The name may have come over a real link, so it must never cause an import."""
        module, _, path = name.partition(":")
        with self._modules:
            found: Any = sys.modules.get(module)
        for step in path.split("."):
            found = getattr(found, "__dict__", {}).get(step)
        if not isinstance(found, type) or not can_travel(found):
            raise LookupError(
                f"a message of class {name} arrived, which this process does not know. Define it "
                "at the top level of a module that the receiving agent imports"
            )
        return found


def _name(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}".replace(" ", "_")


def _evaluate(hint: Any, namespace: dict[str, Any]) -> Any:
    holder = types.SimpleNamespace(__annotations__={"value": hint})
    try:
        return typing.get_type_hints(holder, namespace)["value"]
    except (NameError, TypeError):
        return Any
