"""Turns TOML tables into frozen attrs classes, with errors that name the key and the remedy."""

import json
import math
import numbers
import os
import types
import typing
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Literal, TypeVar

import attrs
import cattrs
from cattrs.errors import (
    BaseValidationError,
    ForbiddenExtraKeysError,
    IterableValidationError,
    IterableValidationNote,
)
from cattrs.strategies import configure_union_passthrough

from skyshoal.errors import ScenarioError, suggest
from skyshoal.vec import Vec3

T = TypeVar("T")

REQUIRED: Any = attrs.NOTHING


class SettingError(ValueError):
    """Raise this in a settings class's `__attrs_post_init__` to blame one of its keys."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


def setting(
    default: Any,
    doc: str,
    *,
    least: float | None = None,
    above: float | None = None,
    most: float | None = None,
    infinite: bool = False,
    live: bool = False,
) -> Any:
    """A documented field. `infinite` admits `inf`; `live` lets a `set` event change it mid-run.

    The default may be `REQUIRED`, or a class such as `dict` that makes one.
    """

    def check(_: object, field: "attrs.Attribute[Any]", value: object) -> None:
        if isinstance(value, bool) or not isinstance(value, int | float):
            return
        if value != value or (abs(value) == math.inf and not infinite):
            raise SettingError(field.name, f"must be finite, not {value}")
        if least is not None and value < least:
            raise SettingError(field.name, f"must be at least {least:g}, not {value}")
        if above is not None and value <= above:
            raise SettingError(field.name, f"must be above {above:g}, not {value}")
        if most is not None and value > most:
            raise SettingError(field.name, f"must be at most {most:g}, not {value}")

    if isinstance(default, type):
        default = attrs.Factory(default)
    return attrs.field(
        default=default, validator=check, kw_only=True, metadata={"doc": doc, "live": live}
    )


def load(kind: type[T], value: object, key: str, folder: Path = Path()) -> T:
    """Checks `value` against a type. Errors start with `key`; paths are relative to `folder`."""
    token = _folder.set(folder)
    try:
        return _converter.structure(value, kind)
    except (BaseValidationError, ValueError, TypeError, OverflowError) as error:
        raise ScenarioError("\n".join(_explain(error, key))) from None
    finally:
        _folder.reset(token)


def dump(value: Any) -> Any:
    """The TOML form of a loaded value. Keys that are `None` are left out."""
    if attrs.has(type(value)):
        value = attrs.asdict(value, recurse=False)
    if isinstance(value, Mapping):
        return {str(key): dump(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple | set | frozenset | range):
        return [dump(item) for item in value]
    if hasattr(value, "tolist"):
        return value.tolist()
    return value if isinstance(value, bool | int | float | str) else str(value)


def describe(kind: type, prefix: str = "") -> Iterator[tuple[str, str, str]]:
    """Key, default and meaning of each setting: the rows of `skyshoal plugins NAME`."""
    hints = typing.get_type_hints(kind)
    for field in attrs.fields(kind):
        default: Any = field.default
        if hasattr(default, "factory"):
            default = default.factory()
        shown = json.dumps(dump(default)).replace("Infinity", "inf")
        if default is REQUIRED or default is None or attrs.has(type(default)):
            shown = "required" if default is REQUIRED else ""
        doc = field.metadata.get("doc", "")
        if typing.get_origin(hints[field.name]) is Literal:
            doc += f" One of {', '.join(map(str, typing.get_args(hints[field.name])))}."
        if field.metadata.get("live") and not prefix:
            doc += " Can change mid-run."
        yield prefix + field.name, shown, doc
        yield from describe_within(hints[field.name], f"{prefix}{field.name}.")


def describe_within(hint: Any, prefix: str) -> Iterator[tuple[str, str, str]]:
    """`describe` for every settings class that a type holds."""
    for part in filter(attrs.has, _classes_in(hint)):
        each = "*." if typing.get_origin(hint) in (dict, list, tuple) else ""
        yield from describe(part, prefix + each)


def _classes_in(hint: Any) -> Iterator[type]:
    if isinstance(hint, type):
        yield hint
    for argument in typing.get_args(hint):
        yield from _classes_in(argument)


def _explain(error: BaseException, key: str) -> Iterator[str]:
    def inside(name: object) -> str:
        return f"{key}.{name}" if key else str(name)

    if isinstance(error, BaseValidationError):
        placed, unplaced = error.group_exceptions()  # type: ignore[attr-defined]
        for cause in unplaced:
            yield from _explain(cause, key)
        for cause, note in placed:
            yield from _explain(cause, inside(note.name if hasattr(note, "name") else note.index))
    elif isinstance(error, ForbiddenExtraKeysError):
        for extra in sorted(error.extra_fields):
            yield f"{inside(extra)}: unknown key. {suggest(extra, attrs.fields_dict(error.cl))}"
    elif isinstance(error, SettingError):
        yield f"{inside(error.key)}: {error}"
    elif isinstance(error, KeyError):
        yield f"{key}: is required"
    else:
        yield f"{key}: {error}"


def _wrong(expected: str, value: object) -> ValueError:
    return ValueError(f"must be {expected}, not {value!r:.80}")


def _number(value: Any, _: object = None) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or value != value:
        raise _wrong("a number", value)
    return float(value)


def _integer(value: Any, kind: object) -> int:
    if _number(value) % 1 != 0:
        raise _wrong("a whole number", value)
    return int(value)


def _exactly(kind: type[T], expected: str) -> Callable[[Any, Any], T]:
    def check(value: Any, _: object) -> T:
        if not isinstance(value, kind):
            raise _wrong(expected, value)
        return value

    return check


def _vector(value: Any, _: object) -> Vec3:
    try:
        east, north, up = map(_number, value)
    except (TypeError, ValueError):
        raise _wrong("three numbers, [east, north, up]", value) from None
    if not abs(east) + abs(north) + abs(up) < 1e12:
        raise _wrong("finite and within 1e12", value)
    return Vec3(east, north, up)


def _path(value: Any, _: object) -> Path:
    if not isinstance(value, str | Path):
        raise _wrong("a path", value)
    path = (_folder.get() / os.path.expanduser(value)).absolute()
    try:
        path.exists()
    except OSError as error:
        raise ValueError(f"cannot use {str(value)!r:.80}: {error.strerror}") from None
    return path


def _choice(value: Any, kind: Any) -> Any:
    if value not in typing.get_args(kind):
        raise ValueError(f"{value!r} is not allowed. {suggest(value, typing.get_args(kind))}")
    return value


def _origin(kind: Any) -> Any:
    return typing.get_origin(kind) or kind


def _tuple(values: Any, kind: Any) -> tuple[Any, ...]:
    kinds = typing.get_args(kind) or (Any, ...)
    if kinds[-1] is ...:
        as_list: Any = types.GenericAlias(list, kinds[:1])
        return tuple(_converter.structure(values, as_list))
    if len(values) != len(kinds):
        raise _wrong(f"a list of {len(kinds)}", values)
    items = []
    for index, (value, its_kind) in enumerate(zip(values, kinds, strict=True)):
        try:
            items.append(_converter.structure(value, its_kind))
        except (ValueError, BaseValidationError) as error:
            error.add_note(IterableValidationNote("", index, its_kind))
            raise IterableValidationError("", [error], kind) from None
    return tuple(items)


def _shaped(kind: Any) -> Callable[[Any, Any], Any]:
    """Refuses the wrong container, which cattrs would iterate: "air" is not ["a", "i", "r"]."""
    origin, arguments = _origin(kind), typing.get_args(kind)
    is_table = origin is dict or attrs.has(origin)
    inner: Any
    if attrs.has(origin):
        inner = cattrs.gen.make_dict_structure_fn(kind, _converter)
    elif origin is dict:
        inner = cattrs.cols.mapping_structure_factory(kind, _converter)
    elif origin is list:
        inner = cattrs.cols.list_structure_factory(kind, _converter)
    else:
        inner = _tuple

    def check(value: Any, _: object) -> Any:
        if attrs.has(origin) and isinstance(value, origin):
            return value
        if hasattr(value, "tolist"):
            value = value.tolist()
        shape: Any = Mapping if is_table else list | tuple | range
        if not isinstance(value, shape):
            raise _wrong("a table" if is_table else "a list", value)
        if origin is dict and arguments[:1] == (int,):  # TOML keys are always text
            value = {int(k) if str(k).isdecimal() else k: v for k, v in value.items()}
        return inner(value, kind)

    return check


_folder: ContextVar[Path] = ContextVar("folder")
_converter = cattrs.Converter(forbid_extra_keys=True)
configure_union_passthrough(bool | int | float | str, _converter)
_converter.register_structure_hook_factory(
    lambda kind: attrs.has(kind) or _origin(kind) in (dict, list, tuple), _shaped
)
_converter.register_structure_hook_func(lambda kind: _origin(kind) is Literal, _choice)
_converter.register_structure_hook(float, _number)
_converter.register_structure_hook(int, _integer)
_converter.register_structure_hook(bool, _exactly(bool, "true or false"))
_converter.register_structure_hook(str, _exactly(str, "text in quotes"))
_converter.register_structure_hook(Vec3, _vector)
_converter.register_structure_hook(Path, _path)
