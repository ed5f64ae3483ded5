"""The link simulator: 100 vehicles' states to all the others at 30 Hz, against the wall clock."""

import tempfile
import time

from measure import row

import skyshoal
from skyshoal_sim_xplane.feed import FeedSettings, StateFeed

COUNT, RATE, SECONDS = 100, 30, 10


def listener(settings: FeedSettings):
    async def agent(me: skyshoal.Node) -> int:
        fresh = 0
        async for own, neighbours in me.use(StateFeed).frames(settings):
            if me.time > SECONDS + 1:
                break
            if me.time > 1:
                fresh += [state.time for state in neighbours.values()].count(own.time)
        return fresh

    return agent


def relay(settings: FeedSettings, speed: float | str) -> tuple[skyshoal.Result, float]:
    """The run, and its CPU seconds for each simulated second."""
    group = {"count": COUNT, "backend": "unicycle", "position": [0, 0, 20], "start_speed": 2}
    scenario = skyshoal.Scenario(
        networks={"link": {"delay": 0.005}}, vehicles=[{**group, "agent": listener(settings)}]
    )
    with tempfile.TemporaryDirectory() as folder:
        began = time.process_time()
        result = skyshoal.run(scenario, out=folder, speed=speed)
        cpu = (time.process_time() - began) / result.sim_time
    assert sum(result.results.values()) == COUNT * (COUNT - 1) * RATE * SECONDS
    return result, cpu


def main() -> None:
    task = f"State feed: {COUNT} vehicles to all others at {RATE} Hz, each state read in its frame"
    result, cpu = relay(FeedSettings(rate=RATE, own=True), 1)
    lag = result.summary["lag"]["p99"]
    measured = f"{cpu:.2f} CPU s per s; p99 lag {lag * 1000:.0f} ms"
    row(f"{task}, paced", "real time", measured, cpu < 1 and lag < 1 / RATE)
    noisy = FeedSettings(rate=RATE, own=True, position_noise=0.1, velocity_noise=0.05)
    _, cpu = relay(noisy, "max")
    row("The same with noise", "real time", f"{cpu:.2f} CPU s per s", cpu < 1)


if __name__ == "__main__":
    main()
