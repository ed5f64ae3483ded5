"""Flock and chain beside gradysim, and how cost grows with the swarm."""

from measure import in_process, row, skyshoal_run

# Agent, vehicles, loss, simulated seconds for each side, and the ratio to reach. gradysim compares
# every pair on every broadcast, so its cost a second hardly depends on how long it flies.
RACES = [
    ("flock", 1000, 0, 20, 2, 50),
    ("flock", 100, 0, 20, 20, 10),
    ("flock", 10, 0, 80, 80, 2),
    ("chain", 100, 0, 80, 80, 2),
    ("flock", 100, 0.1, 20, 20, 2),
    ("flock", 10, 0.1, 80, 80, 2),
    ("chain", 100, 0.1, 80, 80, 2),
]


def median(runs):
    return sorted(runs, key=lambda run: run["cpu"])[len(runs) // 2]


ours = {}
for agent, count, loss, seconds, peer_seconds, target in RACES:
    same = {"agent": agent, "count": count}
    turns = [
        (
            skyshoal_run(**same, duration=seconds, network={"loss": loss}),
            in_process("peer_gradysim.py", **same, duration=peer_seconds, loss=loss),
        )
        for _ in range(3)
    ]
    us, peer = map(median, zip(*turns, strict=True))
    ours[agent, count, loss] = us
    ratio = peer["cpu"] / us["cpu"]
    row(
        f"{agent.title()}, {count:,} vehicles{f', {loss:.0%} loss' * bool(loss)}: "
        "CPU s a simulated s, beside gradysim",
        f"{target}x",
        f"{ratio:.1f}x ({us['cpu']:.2g} against {peer['cpu']:.2g})",
        ratio >= target,
    )

# Agents' own dicts fill up with neighbours during the first lap, which takes about 85 s.
short, long = (skyshoal_run(agent="flock", count=1000, duration=seconds) for seconds in (90, 180))
row(
    "Flock, 1,000: peak memory after one lap (90 s) and two",
    "under 400 MB, flat",
    f"{short['megabytes']:.0f} and {long['megabytes']:.0f} MB",
    long["megabytes"] < min(400, 1.1 * short["megabytes"]),
)


def flock(count, **changes):
    return skyshoal_run(agent="flock", count=count, duration=20, **changes)


def costs(runs):
    nanoseconds = [1e9 * run["cpu"] / run["deliveries"] for run in runs]
    growth = max(nanoseconds) / nanoseconds[0]
    return ", ".join(f"{cost:.0f}" for cost in nanoseconds) + f": {growth:.2f}x", growth < 2


large = flock(5000)
least, middle, most = sorted(flock(5000, options={"workers": 2})["wall"] for _ in range(3))
row(
    "Flock, 5,000: wall s a simulated s in one process, its peak memory; with `--workers 2`",
    "under 1, and 1 GB",
    f"{large['wall']:.2f}, {large['megabytes']:.0f} MB; {middle:.2f} ({least:.2f} to {most:.2f})",
    min(large["wall"], middle) < 1 and large["megabytes"] < 1000,
)
sizes = [ours["flock", 100, 0], ours["flock", 1000, 0], large, flock(10_000)]
row("Flock, 100, 1,000, 5,000 and 10,000: CPU ns a delivery", "grows under 2x", *costs(sizes))
sizes = [flock(count, reading="ignore") for count in (100, 1000, 5000, 10_000)]
row("The same, with a callback that does nothing", "", costs(sizes)[0])
