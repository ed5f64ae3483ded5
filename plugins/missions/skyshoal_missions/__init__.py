"""The first examples, and the agents that any scenario can name."""

from pathlib import Path

from skyshoal.hooks import Agent, Example, hookimpl

SKYSHOAL_API = 1

_HERE = Path(__file__).parent


@hookimpl
def skyshoal_examples() -> list[Example]:
    return [
        Example(name, summary, _HERE / name.replace("-", "_") / "scenario.toml")
        for name, summary in [
            ("relay", "Three vehicles hop in turn, each started by a packet from the last."),
            ("leader-follower", "Four vehicles trail a leader, 10 m apart, by radio alone."),
            ("flock", "A hundred vehicles fly squares and keep track of their neighbours."),
        ]
    ]


@hookimpl
def skyshoal_agents() -> list[Agent]:
    return [
        Agent(name, summary, f"{__name__}.{place}")
        for name, summary, place in [
            ("idle", "Does nothing, for as long as the run lasts.", "basic:idle"),
            ("hover", "Takes off and stays there.", "basic:hover"),
            ("relay", "The agent of the example `relay`.", "relay.relay:relay"),
            (
                "leader-follower",
                "Vehicle 1 leads; the rest trail.",
                "leader_follower.follow:convoy",
            ),
            ("flock", "The agent of the example `flock`.", "flock.flock:flock"),
        ]
    ]
