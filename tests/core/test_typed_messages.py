"""A typed message arrives equal, or `send` refuses it."""

import collections
import dataclasses
import datetime
import enum
import math
from typing import Any

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyshoal import Vec3
from skyshoal.agents.typed import Kinds
from skyshoal.repeatable.monitor import Monitor
from skyshoal.scenario.modules import UserModules


class Mode(enum.IntEnum):
    SEARCH = 1


@attrs.frozen(cache_hash=True)
class Bearing:
    degrees: float = attrs.field(converter=math.degrees)


@attrs.define
class Shape:
    size: float
    hops: int = attrs.field(init=False, default=0)


@attrs.define
class Circle(Shape):
    centre: Vec3 = Vec3()


@dataclasses.dataclass
class Report:
    shapes: list[Shape]
    best: "Shape | None" = None
    earlier: "Report | None" = None

    def __post_init__(self):
        self.count = len(self.shapes)


@dataclasses.dataclass(frozen=True, slots=True)
class Box:
    content: Any


@attrs.frozen
class Flood:
    path: list[int] = attrs.field(eq=False)


def travel(message):
    """The receiver is another host, which knows the classes by name alone."""
    sender, receiver = (Kinds(UserModules([], Monitor(0))) for _ in range(2))
    data, name = sender.encode(message)
    kind = receiver.named(name)
    return kind.decode(data), kind


def test_converters_defaults_and_subclasses_have_no_second_say():
    circle = Circle(2, Vec3(1, 2, 3))
    circle.hops = 4
    report = Report([circle, Shape(1.5)], circle, Report([]))
    report.count = 9
    for message in (Bearing(1), circle, report):
        assert travel(message)[0] == message
    assert travel(report)[0].count == 9
    assert hash(travel(Bearing(1))[0]) == hash(Bearing(1))


KEYS = st.one_of(
    *(st.none(), st.booleans(), st.integers(-(2**70), 2**70), st.floats(allow_nan=False)),
    *(st.text(), st.binary(), st.just(Mode.SEARCH), st.dates(), st.uuids()),
    st.tuples(st.integers(), st.text()),
    st.builds(Bearing, st.floats(-9, 9)),
)
VALUES = st.recursive(
    KEYS | st.frozensets(KEYS, max_size=3) | st.sets(KEYS, max_size=3),
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.lists(inner, max_size=3).map(tuple),
        st.lists(inner, max_size=3).map(lambda items: collections.deque(items, 5)),
        st.dictionaries(KEYS, inner, max_size=3),
        inner.map(Box),
    ),
    max_leaves=8,
)


@given(VALUES)
def test_any_value_keeps_its_class(value):
    copy = travel(Box(value))[0].content
    assert copy == value and type(copy) is type(value)


@pytest.mark.parametrize(
    "array",
    [
        np.arange(6, dtype=np.float32).reshape(2, 3).T,
        np.zeros((0, 3), ">i2"),
        np.array([(1, 2.5)], [("id", "u1"), ("range", "f4")]),
    ],
)
def test_arrays_keep_their_type_and_shape(array):
    for copy in (travel(array)[0], travel(Box(array))[0].content):
        np.testing.assert_array_equal(copy, array, strict=True)
        assert copy.flags.writeable


@pytest.mark.parametrize(
    "message",
    [
        Shape("wide"),
        Flood((1, 2)),
        Box(object()),
        Box(collections.defaultdict(list)),
        Box(np.array([None])),
    ],
)
def test_what_would_change_is_refused(message):
    with pytest.raises(TypeError, match="would not arrive as it is"):
        travel(message)


def test_only_what_nobody_can_change_is_shared():
    for message in (Flood([1]), Box((Shape(1),)), Box(np.zeros(1)), Shape(1)):
        assert not travel(message)[1].can_share(message)
    for message in (Bearing(1), Box((Vec3(), "a", Mode.SEARCH))):
        assert travel(message)[1].can_share(message)


def test_a_time_keeps_its_zone():
    now = datetime.datetime(2030, 1, 2, 3, 4, 5, 6, datetime.UTC)
    assert travel(Box([now, now.replace(tzinfo=None)]))[0].content == [
        now,
        now.replace(tzinfo=None),
    ]
