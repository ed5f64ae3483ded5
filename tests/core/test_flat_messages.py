"""The quick form of simple messages agrees with the general one, whatever the fields hold."""

import contextlib
import dataclasses
import typing

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from skyshoal import Vec3
from skyshoal.agents.fields import Forms
from skyshoal.agents.flat import flat_form


@dataclasses.dataclass
class Fix:
    count: int
    level: float
    where: Vec3


numbers = st.floats() | st.integers() | st.booleans()
vectors = st.builds(Vec3, st.floats(), st.floats(), numbers) | st.tuples(numbers, numbers, numbers)
FLAT, GENERAL = flat_form(Fix, typing.get_type_hints), Forms(typing.get_type_hints).exact(Fix)


@given(st.builds(Fix, st.integers() | st.booleans(), numbers, vectors))
def test_the_same_bytes_and_the_same_copy(message):
    tags, data = [Fix], None
    with contextlib.suppress(TypeError):
        data = msgspec.msgpack.encode(GENERAL.pack(message, tags))
    assert FLAT.encode(message) in (None, data)
    if data and (copy := FLAT.decode(data)):
        assert repr(copy) == repr(GENERAL.unpack(msgspec.msgpack.decode(data), tags))


def test_an_ordinary_message_takes_the_quick_way():
    message = Fix(1, 2.0, Vec3(3.0, 4.0, 5.0))
    assert FLAT.decode(FLAT.encode(message)) == message
