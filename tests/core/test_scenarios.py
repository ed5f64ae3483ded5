import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skyshoal import Scenario, ScenarioError
from skyshoal.cli import main
from skyshoal.registry import Registry
from skyshoal.scenario import resolve

AGENT = "async def fly(me, gap: float = 10.0, route: list[int] = ()):\n    return gap\n"
GOOD = """\
seed = 1
duration = 5

[networks.air]
range = 100

[networks.air.link]
bitrate = 1000

[[vehicles]]
count = 5
agent = "mine.py:fly"
params = { gap = 3 }
spacing = 30
sensors = ["baro"]

[[events]]
at = 1
action = "set"
network = "air"
values = { loss = 0.5 }
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "mine.py").write_text(AGENT)
    (tmp_path / "s.toml").write_text(GOOD)
    return tmp_path / "s.toml"


def plan_of(path, *overrides):
    return resolve(Scenario.load(path).set(overrides), Registry())


@pytest.mark.parametrize(
    ("old", "new", "key", "remedy"),
    [
        ("duration", "duraton", "duraton", "'duration'"),
        ("seed", "Seed", "Seed", "'seed'"),
        ("range", "rnage", "networks.air.rnage", "'range'"),
        ("range = 100", 'backend = "lnik"', "networks.air.backend", "'link'"),
        ("air.link", "air.lnik", "networks.air.lnik", "Choices"),
        ("count = 5", 'backend = "Multirotor"', "vehicles.0.backend", "'multirotor'"),
        ("100\n", '"far"\n', "networks.air.range", "a number"),
        ("100\n", "nan\n", "networks.air.range", "a number"),
        ("100\n", "true\n", "networks.air.range", "a number"),
        ("1000", "-5", "networks.air.bitrate", "at least"),
        ("duration = 5", "duration = inf", "duration", "finite"),
        ("count = 5", "count = 2.5", "vehicles.0.count", "whole"),
        ("count = 5", "count = 65001", "vehicles.0.count", "65000"),
        ("count = 5", 'networks = ["ari"]', "vehicles.0.networks", "'air'"),
        ("count = 5", 'networks = "air"', "vehicles.0.networks", "a list"),
        ("count = 5", "position = [1, 2]", "vehicles.0.position", "three numbers"),
        ("count = 5", "position = [0, 0, -1]", "vehicles.0.position", "below the ground"),
        ('"baro"', '"barro"', "vehicles.0.sensors", "'baro'"),
        ("[[events]]", "[sensors.baro]\nrate = -1\n[[events]]", "sensors.baro.rate", "at least"),
        ("mine.py", "mien.py", "vehicles.0.agent", "'mine.py'"),
        (":fly", ":fli", "vehicles.0.agent", "'fly'"),
        ("mine.py:fly", "relai", "vehicles.0.agent", "'relay'"),
        ("mine.py:fly", "os:getcwd", "vehicles.0.agent", "async def"),
        ('agent = "mine.py:fly"', "", "vehicles.0.agent", "required"),
        ("gap = 3", "gpa = 3", "vehicles.0.params.gpa", "'gap'"),
        ("gap = 3", 'gap = "x"', "vehicles.0.params.gap", "a number"),
        ("gap = 3", 'route = [1, "x"]', "vehicles.0.params.route.1", "a number"),
        ('"set"', '"sett"', "events.0.action", "'set'"),
        ('network = "air"', 'network = "sea"', "events.0.network", "air"),
        ("loss = 0.5", "loss = 2", "events.0.values.loss", "at most 1"),
        ("loss = 0.5", "mtu = 9", "events.0.values.mtu", "mid-run"),
        ("[[vehicles]]", "[vehicles]", "vehicles", "a list"),
        ("seed = 1", "seed = ", "not valid TOML", "line 1"),
        ("seed = 1", "seed =\u00a01", "not valid TOML", r"seed =\xa01"),
    ],
)
def test_bad_input_exits_2_naming_file_key_and_remedy(path, capsys, old, new, key, remedy):
    path.write_text(GOOD.replace(old, new, 1))
    with pytest.raises(SystemExit) as exit:
        main(["run", str(path), "--out", str(path.parent / "out")])
    message = capsys.readouterr().err
    assert exit.value.code == 2
    assert f"{path}: {key}" in message and remedy in message
    assert "Traceback" not in message
    assert not (path.parent / "out").exists()


def test_defaults_grid_and_sub_tables(path):
    plan = plan_of(path)
    assert [v.position[:2] for v in plan.vehicles] == [(0, 0), (30, 0), (60, 0), (0, 30), (30, 30)]
    assert {v.backend.name for v in plan.vehicles} == {"multirotor"}
    assert plan.networks["air"].settings.bitrate == 1000
    plan = plan_of(path, "vehicles.0.rover.turn_rate=2", "networks.air.ns3.routing=olsr")
    assert plan.vehicles[0].settings.turn_rate != 2


def test_set(path):
    plan = plan_of(
        path, "networks.air.range=", "vehicles.*.backend=rover", "networks.air.bitrate=5"
    )
    assert plan.networks["air"].shared.range == float("inf")
    assert plan.networks["air"].settings.bitrate == 5
    assert plan.vehicles[4].backend.name == "rover"
    for wrong in ("networks.ari.range=1", "vehicles.3.count=1", "seed.x=1", "seed"):
        with pytest.raises(ScenarioError, match="--set"):
            plan_of(path, wrong)


def test_files_as_editors_save_them(path):
    clean = plan_of(path).table
    path.write_bytes(b"\xef\xbb\xbf\r\n" + GOOD.replace("\n", " \r\n\r\n").encode())
    (path.parent / "mine.py").write_bytes(b"\xef\xbb\xbf" + AGENT.replace("\n", "\r\n").encode())
    assert plan_of(path).table == clean
    path.write_text(GOOD, encoding="utf-16")
    with pytest.raises(ScenarioError, match="UTF-8"):
        plan_of(path)
    path.write_text(GOOD + "#" * 10_000_000)
    with pytest.raises(ScenarioError, match="10 MB"):
        plan_of(path)


def test_an_edited_agent_and_its_helper_are_read_again(path, run):
    (path.parent / "mine.py").write_text("import helper\nasync def fly(me, gap): return helper.N")
    for value in (1, 22):
        (path.parent / "helper.py").write_text(f"N = {value}")
        assert run(path).results[1] == value


def test_a_used_folder_is_refused_and_left_alone(path):
    with pytest.raises(SystemExit) as exit:
        main(["run", str(path), "--out", str(path.parent)])
    assert exit.value.code == 2
    assert sorted(file.name for file in path.parent.iterdir()) == ["mine.py", "s.toml"]


VALUES = st.recursive(
    st.booleans() | st.integers(-3, 9) | st.just(10**400) | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=5,
)
KEYS = [
    *["seed", "duration", "origin", "origin.lat", "clock", "networks", "sensors", "vehicles"],
    *(f"networks.air.{key}" for key in ("backend", "range", "topology", "radios", "link", "model")),
    *(f"vehicles.0.{key}" for key in ("agent", "params", "positions", "count", "wind", "sensors")),
    *(f"events.0.{key}" for key in ("at", "action", "vehicles", "values", "values.topology")),
]


@pytest.mark.slow
@settings(max_examples=400)
@given(st.sampled_from(KEYS), VALUES)
def test_any_value_anywhere_is_accepted_or_refused_cleanly(key, value):
    event = {"at": 1, "action": "set", "network": "air", "values": {"loss": 1}}
    scenario = Scenario(vehicles=[{"agent": "idle"}], networks={"air": {}}, events=[event])
    with contextlib.suppress(ScenarioError):
        assert resolve(scenario.set({key: value}), Registry()).vehicles
