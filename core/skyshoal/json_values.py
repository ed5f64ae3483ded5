"""Agents' results as JSON. Infinity and NaN, which it lacks, are stored as `{"$float": "inf"}`."""

import math
from typing import Any

import msgspec

_TAG = "$float"


def plain(value: Any) -> Any:
    """An `enc_hook` for msgspec, which lets numpy's arrays and numbers through."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} cannot be sent or stored")


def to_json_value(value: object) -> Any:
    """What an agent returned, as the summary stores it."""
    builtins = msgspec.to_builtins(_sets_sorted(value), enc_hook=plain)
    return msgspec.json.decode(msgspec.json.encode(_tagged(builtins)))


def with_floats(value: Any) -> Any:
    """A parsed summary, with its infinities and NaNs as floats again."""
    if isinstance(value, dict):
        if len(value) == 1 and value.get(_TAG) in ("inf", "-inf", "nan"):
            return float(value[_TAG])
        return {key: with_floats(item) for key, item in value.items()}
    return list(map(with_floats, value)) if isinstance(value, list) else value


def _sets_sorted(value: Any) -> Any:
    """The order of a set of strings differs between processes, and would change the digest."""
    if isinstance(value, dict):
        return {key: _sets_sorted(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        value = sorted(value)
    return list(map(_sets_sorted, value)) if isinstance(value, list | tuple) else value


def _tagged(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return {_TAG: str(value)}
    if isinstance(value, dict):
        return {key: _tagged(item) for key, item in value.items()}
    return list(map(_tagged, value)) if isinstance(value, list | tuple) else value
