"""Tables as named arrays, and their bytes on the bus and in the recording."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

Columns = dict[str, NDArray[Any]]

_TEXT = "text"


def pack(columns: Columns) -> bytes:
    """A MessagePack map from each name to its numpy type and raw bytes, or to "text" and a list."""
    return msgspec.msgpack.encode(
        {
            name: (_TEXT, values.tolist())
            if values.dtype.hasobject
            else (values.dtype.str, np.ascontiguousarray(values).data)
            for name, values in columns.items()
        }
    )


def unpack(data: bytes) -> Columns:
    return {
        name: np.array(values, object) if kind == _TEXT else np.frombuffer(values, kind)
        for name, (kind, values) in msgspec.msgpack.decode(data).items()
    }


ATTEMPT_BLANKS: dict[str, np.generic] = {
    "later_ns": np.int64(0),
    "reason": np.uint8(0),
    "rssi_dbm": np.float32("nan"),
    "hops": np.uint8(1),
}
"""The columns of packets' outcomes that are left out when every entry is the blank."""
