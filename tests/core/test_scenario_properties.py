"""Whatever a scenario file or `--set` holds, it is understood or refused with its name."""

import tomllib

import pytest
import tomli_w
from hypothesis import example, given, settings
from hypothesis import strategies as st

from skyshoal import Scenario, ScenarioError, hooks
from skyshoal.registry import Registry
from skyshoal.scenario import parse_value, resolve
from skyshoal.settings import describe

REGISTRY = Registry()
FILE = """\
seed = 1
origin = { lat = 43.5, lon = -78.5 }

[networks.air]
range = 100
topology = [[1, 2]]

[sensors.baro]
rate = 20

[[vehicles]]
count = 2
agent = "leader-follower"
params = { gap = 10 }
position = [0, 0, 0]
sensors = ["baro"]

[[events]]
at = 30
action = "set"
network = "air"
values = { loss = 0.5 }
"""
# What sits at the edge of Python's own conversions.
AWKWARD = ["1" * 5_000, "1" * 400, "[" * 2_000, "1e999", "nan", "2020-01-01", '"\\u0000"', "~x/y"]
TYPED = st.sampled_from(AWKWARD) | st.text("019-.,=e*\"'\\[]{}\n #_x\u00a0\u201c", max_size=6)
VALUES = st.recursive(
    st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)


def assert_plan_or_named_error(load, name):
    try:
        plan = resolve(load(), REGISTRY)
    except ScenarioError as error:
        assert str(error).startswith(name)
    else:
        again = Scenario(**tomllib.loads(tomli_w.dumps(plan.table)))
        assert resolve(again, REGISTRY).table == plan.table


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("scenario") / "s.toml"


@settings(max_examples=300)
@given(st.integers(0, len(FILE)), st.integers(0, 4), TYPED)
@example(FILE.index("100"), 3, AWKWARD[0])
@example(FILE.index("10 }"), 2, AWKWARD[1])
def test_a_mistyped_file(path, at, removed, added):
    path.write_text(FILE[:at] + added + FILE[at + removed :])
    assert_plan_or_named_error(lambda: Scenario.load(path), str(path))


STEPS = ["networks", "air", "link", "vehicles", "events", "params", "gap", "position", "seed"]
KEYS = st.lists(st.sampled_from([*STEPS, "0", "*", "", AWKWARD[0]]), min_size=1, max_size=4)


@settings(max_examples=300)
@given(KEYS.map(".".join), TYPED)
@example(f"vehicles.{AWKWARD[0]}", "")
def test_a_mistyped_set(path, key, text):
    path.write_text(FILE)
    assert_plan_or_named_error(lambda: Scenario.load(path).set([f"{key}={text}"]), str(path))


@given(VALUES)
def test_a_value_reads_as_toml_writes_it(value):
    # In a list of unlike things, even a table is written inline.
    text = tomli_w.dumps({"key": [0, value]}).partition("=")[2]
    assert parse_value(text) == [0, value]


PLACES = {"vehicles": "vehicles.0", "networks": "networks.air", "sensors": "sensors.one"}
BACKEND_KEYS = [
    (place, name, key)
    for kind, place in PLACES.items()
    for name, backend in getattr(REGISTRY, kind).items()
    for key, _, _ in describe(hooks.resolve(backend.settings))
    if name != "ns3"  # its check compiles and starts a program
]


@settings(max_examples=1_000)
@given(st.sampled_from(BACKEND_KEYS), TYPED | st.sampled_from(["0", "-1", "1e300", "[]", "{}"]))
def test_any_text_for_any_key_of_any_backend(where, text):
    place, backend, key = where
    scenario = Scenario(vehicles=[{"agent": "idle", "count": 2}])
    changes = [f"{place}.backend={backend}", f"{place}.{key.replace('*', '1')}={text}"]
    assert_plan_or_named_error(lambda: scenario.set(changes), "scenario: ")
