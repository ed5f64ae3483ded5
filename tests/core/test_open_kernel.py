"""A plugin from outside the tree adds one of everything, with no edit to the core."""

import asyncio
import os
import sys
import textwrap

import attrs
import numpy as np
import pytest

import skyshoal
from skyshoal import Result, RunFailed, Scenario, ScenarioError, Vec3, hooks
from skyshoal.backend import Component, Sensor, SensorSettings, SettingError, World
from skyshoal.hosting import AgentHost
from skyshoal.registry import Registry

TOLLS = """
import attrs
from skyshoal import hooks
from skyshoal.backend import Component, StateBatch, States, TimedEvent, setting

SKYSHOAL_API = 1


@attrs.frozen
class Gate:
    east: float = setting(0.0, "Where the gate stands.")
    price: float = setting(1.0, "What passing it costs.", least=0)


@attrs.frozen
class Reprice:
    factor: float = setting(2.0, "What to multiply the price by.", above=0)


class Tolls(Component):
    @classmethod
    def wanted(cls, run):
        return "gate" in run.plan.tables

    def __init__(self, role, run):
        super().__init__(role, run)
        self.gate = run.plan.tables["gate"]
        self.price, self.takings, self.paid = self.gate.price, 0.0, set()
        self.states = States(len(run.plan.vehicles) + 1)
        self.on("states", StateBatch, self.look, at_once=True)
        self.on("event", TimedEvent, self.reprice)

    def look(self, batch):
        self.context.time_ns = batch.time_ns
        self.states.update(batch)
        for vehicle in self.context.plan.vehicles:
            if self.states.position[vehicle.id, 0] > self.gate.east and vehicle.id not in self.paid:
                self.paid.add(vehicle.id)
                if self.price > vehicle.keys.get("purse", float("inf")):
                    self.context.emit("kill", [vehicle.id], "bankrupt")
                else:
                    self.takings += self.price
                    self.context.write("tolls", vehicle=vehicle.id, price=self.price, note="paid")

    def reprice(self, timed):
        if timed.event["action"] == "reprice":
            self.price *= Reprice(**timed.event["values"]).factor

    def stop(self, stop):
        self.summarise("takings", self.takings)


@hooks.hookimpl
def skyshoal_components():
    return [hooks.ComponentKind("tolls", Tolls)]


@hooks.hookimpl
def skyshoal_tables():
    return [hooks.ScenarioKey("gate", "A toll gate.", Gate)]


@hooks.hookimpl
def skyshoal_group_keys():
    return [hooks.ScenarioKey("purse", "The most that a vehicle can pay.", float)]


@hooks.hookimpl
def skyshoal_event_actions():
    return [hooks.EventAction("reprice", "Changes the toll.", values=Reprice)]


@hooks.hookimpl
def skyshoal_recorded_tables():
    columns = {"vehicle": int, "price": float, "note": str}
    return [hooks.RecordedTable("tolls", "Payments.", columns)]


@hooks.hookimpl
def skyshoal_summary_entries():
    return [hooks.SummaryEntry("takings", "All tolls.", lambda total: [f"Takings: {total:g}"])]
"""

SCENARIO = """
duration = 30
gate = { east = 20, price = 3 }
events = [{ at = 12, action = "reprice", values = { factor = 10 } }]

[[vehicles]]
agent = "east.py:east"
positions = [[0, 0, 10], [-100, 9, 10]]

[[vehicles]]
agent = "east.py:east"
position = [-100, 30, 10]
purse = 5
"""


@pytest.fixture
def installed(tmp_path, cli):
    """Runs the real command with the plugin installed beside it."""
    site = tmp_path / "site"
    (info := site / "tolls-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: tolls\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[skyshoal]\ntolls = tolls\n")
    (site / "tolls.py").write_text(textwrap.dedent(TOLLS))
    (tmp_path / "s.toml").write_text(SCENARIO)
    (tmp_path / "east.py").write_text(
        "async def east(me):\n    await me.goto((60, me.home.north, 10), 8)\n"
    )
    return lambda *words: cli(*words, env={**os.environ, "PYTHONPATH": str(site)})


@pytest.mark.slow
def test_a_component_with_its_table_event_and_recording(installed, tmp_path):
    done = installed("run", "s.toml", "--out", "one")
    assert done.returncode == 0, done.stderr
    assert "Takings: 33" in done.stdout
    assert "tolls" not in sys.modules  # the folder opens without the plugin
    result = Result(tmp_path / "one")
    tolls, states = result.table("tolls"), result.table("states")
    assert (tolls["vehicle"].tolist(), tolls["price"].tolist()) == ([1, 2], [3, 30])
    assert tolls["note"].tolist() == ["paid", "paid"]
    for vehicle, when in zip(tolls["vehicle"], tolls["time"], strict=True):
        assert when == states["time"][(states["vehicle"] == vehicle) & (states["east"] > 20)].min()
    assert result.summary["takings"] == 33 and result.vehicles[3]["ended"] == "bankrupt"
    assert installed("run", "one", "--out", "again", "--workers", "2").returncode == 0
    assert Result(tmp_path / "again").digest == result.digest
    assert "gate.price" in installed("plugins", "gate").stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("gate.price=-1", "gate.price: must be at least 0"),
        ("gates.price=1", "Did you mean 'gate'"),
        ("vehicles.1.purse=much", "vehicles.1.purse: must be a number"),
        ("vehicles.1.purs=1", "Did you mean 'purse'"),
        ("events.0.values.factor=0", "events.0.values.factor: must be above 0"),
        ("events.0.vehicles=[1]", "has no meaning for 'reprice'"),
    ],
)
def test_what_a_plugin_adds_is_checked_like_the_rest(installed, change, message):
    done = installed("check", "s.toml", "--set", change)
    assert done.returncode == 2 and message in done.stderr


def plugin(**announced):
    """An object whose hooks return these lists."""
    methods = {
        f"skyshoal_{kind}": hooks.hookimpl(lambda self, items=items: items)
        for kind, items in announced.items()
    }
    return type("Plugin", (), methods)()


async def nap(me):
    await asyncio.sleep(1)


def test_a_plugin_declares_a_hook_that_an_earlier_one_implements():
    class Specs:
        @hooks.hookspec
        def skyshoal_fuels(self):
            """Fuels."""

    registry = Registry([plugin(fuels=[hooks.Check("diesel", None)]), plugin(hooks=[Specs])])
    assert not registry.problems and list(registry.offered("fuels")) == ["diesel"]


def test_an_annotation_chooses_a_plugins_form_of_agent():
    class Brief:
        def __init__(self, node):
            self.words, self.node = f"I am {node.id}", node

    class BriefHost(AgentHost):
        def launch(self, node, agent):
            self.supervisor.launch(node.id, agent, Brief(node))

    async def briefed(brief: Brief):
        await asyncio.sleep(0.2)
        brief.node.send(1, brief.words.encode())

    async def listener(me):
        return (await me.receive()).data.decode()

    forms = plugin(agent_forms=[hooks.AgentForm("brief", Brief, BriefHost)])
    scenario = Scenario(vehicles=[{"agent": listener}, {"agent": briefed}])
    assert skyshoal.run(scenario, plugins=[forms], record=False).results[1] == "I am 2"


def test_a_table_brings_its_world_and_a_key_changes_the_plan():
    class Slope(World):
        def ground(self, points):
            return np.asarray(points)[..., 0] * self.plan.tables["slope"]

    def lift(plan):
        moved = [
            attrs.evolve(v, position=v.position + Vec3(0, 0, v.keys["lift"])) for v in plan.vehicles
        ]
        return attrs.evolve(plan, vehicles=tuple(moved))

    async def survey(me):
        return me.position.up, float(me.world.ground([10, 0, 0]))

    added = plugin(
        tables=[hooks.ScenarioKey("slope", "", float)],
        worlds=[hooks.WorldModel("slope", Slope)],
        group_keys=[hooks.ScenarioKey("lift", "", float, lift, defaults={"backend": "static"})],
    )
    scenario = Scenario(slope=0.5, vehicles=[{"agent": survey, "lift": 7, "backend": "static"}])
    assert skyshoal.run(scenario, plugins=[added], record=False).results[1] == [7, 5]


def test_a_component_that_is_always_due_is_named():
    class Stuck(Component):
        def start(self):
            self.due = 0

        def advance(self, time_ns):
            return time_ns

    stuck = plugin(components=[hooks.ComponentKind("stuck", Stuck)])
    with pytest.raises(RunFailed, match="component 'stuck' keeps time from passing"):
        skyshoal.run(Scenario(vehicles=[{"agent": nap}]), plugins=[stuck], record=False)


def test_a_sensor_has_the_life_cycle_of_other_backends():
    calls = []

    class Probe(Sensor):
        fields = ("value",)

        @classmethod
        def check(cls, spec, plan):
            if spec.settings.rate > 50:
                raise SettingError("rate", "is too fast for a probe")

        def start(self):
            calls.append("start")

        def read(self, states):
            return [np.zeros(len(self.vehicles))]

        def close(self):
            calls.append("close")

    probe = plugin(sensors=[hooks.Backend("probe", "", Probe, SensorSettings)])
    scenario = Scenario(vehicles=[{"agent": nap, "sensors": ["probe"]}])
    skyshoal.run(scenario, plugins=[probe], record=False)
    assert calls == ["start", "close"]
    with pytest.raises(ScenarioError, match=r"sensors\.probe\.rate: is too fast"):
        skyshoal.run(scenario, plugins=[probe], record=False, set={"sensors.probe.rate": 60})


@pytest.mark.parametrize(("names", "message"), [("aa", "another group"), ("1b", "a letter")])
def test_groups_names_are_words_and_differ(names, message):
    scenario = Scenario(vehicles=[{"agent": nap, "name": name} for name in names])
    with pytest.raises(ScenarioError, match=message):
        skyshoal.run(scenario, record=False)
