"""What every backend of moving vehicles must do."""

import asyncio
import contextlib
import math
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, ClassVar

import pytest

from skyshoal import CommandError, Node, Result, Scenario, Vec3
from skyshoal.testing.base import Contract


class VehicleContract(Contract):
    vehicle: ClassVar[Mapping[str, Any]]
    """The backend's `[[vehicles]]` table, without an agent."""
    scenario: ClassVar[Mapping[str, Any]] = {}
    """Further top-level keys."""
    flies = True
    """Whether it takes off before it moves."""
    lands = True
    stops = True
    """False for a vehicle that circles where others stand still."""
    speed = 2.0
    """A speed that it can hold."""
    leg = 20.0
    """Metres over which it can reach that speed, and turn."""
    tolerance = 0.5
    """Metres within which it counts as there."""
    settle = 8.0
    """Seconds in which it takes up a new velocity."""

    def fly(self, mission: Callable[[Node], Awaitable[Any]], **keys: Any) -> Result:
        async def agent(me: Node) -> Any:
            if self.flies:
                await me.takeoff(5)
            return await mission(me)

        vehicles = [{**self.vehicle, "agent": agent}]
        table = {"seed": 3, "duration": 900, **self.scenario, "vehicles": vehicles, **keys}
        result = self.run(Scenario(**table))
        assert result.sim_time < table["duration"], "the mission never ended"
        return result

    def test_it_goes_where_it_is_sent_and_lands(self) -> None:
        async def mission(me: Node) -> None:
            if self.flies:
                assert me.position.up - me.home.up == pytest.approx(5, abs=min(self.tolerance, 1))
            target = me.position + Vec3(self.leg, self.leg / 2)
            await me.goto(target, speed=self.speed)
            assert me.position.distance(target) <= self.tolerance
            assert not self.stops or me.velocity.norm() <= self.tolerance
            assert 0 <= me.heading <= math.tau
            if self.lands:
                await me.land()
                assert me.position.up == pytest.approx(0, abs=min(self.tolerance, 1))

        entry = self.fly(mission).vehicles[1]
        assert entry["distance"] > self.leg - self.tolerance
        assert entry["energy"] is None or entry["energy"] >= 0

    def test_velocities_and_targets_hold_until_the_next_command(self) -> None:
        async def mission(me: Node) -> None:
            me.set_velocity((self.speed, 0, 0))
            await asyncio.sleep(self.settle)
            start = me.position
            await asyncio.sleep(5)
            assert me.velocity.distance((self.speed, 0, 0)) < 0.2 * self.speed
            assert (me.position - start).east == pytest.approx(5 * self.speed, rel=0.2)
            target = me.position + Vec3(0, self.leg)
            me.steer(target, self.speed)
            await asyncio.sleep(self.leg / self.speed + 2 * self.settle)
            assert me.position.distance(target) <= 2 * self.tolerance

        self.fly(mission)

    def test_it_follows_a_path_without_stopping_on_the_way(self) -> None:
        async def mission(me: Node) -> None:
            start, track = me.position, []
            points = [start + Vec3(*step) * self.leg for step in [(0, 1), (0, 2), (1, 2)]]
            me.every(0.1, lambda: track.append((me.position, me.velocity.norm())))
            await me.follow_path(points, self.speed)
            assert me.position.distance(points[-1]) <= self.tolerance
            for point in points:
                assert min(point.distance(place) for place, _ in track) < 2 + self.tolerance
            _, passing_speed = min((points[0].distance(place), speed) for place, speed in track)
            assert passing_speed > 0.7 * self.speed

        self.fly(mission)

    def test_a_cancelled_command_leaves_it_holding(self) -> None:
        async def mission(me: Node) -> None:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self.settle / 2):
                    await me.goto(me.position + Vec3(4 * self.leg), self.speed)
            await asyncio.sleep(2 * self.settle)
            held = me.position
            await asyncio.sleep(self.settle)
            assert me.position.distance(held) <= 2 * self.tolerance

        self.fly(mission)

    def test_what_it_cannot_do_raises(self) -> None:
        async def agent(me: Node) -> bool:
            with pytest.raises(CommandError):
                await (me.goto(me.position + Vec3(self.leg)) if self.flies else me.takeoff(5))
            return True

        scenario = Scenario(**self.scenario, vehicles=[{**self.vehicle, "agent": agent}])
        assert self.run(scenario).results[1] is True

    def test_the_digest_repeats(self) -> None:
        async def mission(me: Node) -> None:
            me.set_velocity((0, self.speed, 0))
            await asyncio.sleep(2)

        first = self.fly(mission)
        assert first.summary["reproducible"] == self.lockstep
        assert not self.lockstep or self.fly(mission).digest == first.digest
