"""Runs parts of a run in other processes: workers on this machine, and hosts that join."""

from skyshoal.hooks import CliCommand, RunOption, TransportKind, hookimpl

SKYSHOAL_API = 1


@hookimpl
def skyshoal_transports() -> list[TransportKind]:
    # Hosts claim their roles first, and workers share out the agents that are left.
    return [
        TransportKind("hosts", ("listen", "key"), f"{__name__}.joined:JoinedHosts"),
        TransportKind("workers", ("workers",), f"{__name__}.workers:Workers"),
    ]


@hookimpl
def skyshoal_options() -> list[RunOption]:
    return [
        RunOption("workers", "Host the agents in this many processes.", "N", int),
        RunOption("listen", "Wait here for the scenario's hosts to `join`.", "HOST:PORT"),
        RunOption("key", "For --listen: run.key, from `keys`.", "FILE"),
        RunOption("wait", "For --listen: seconds to wait for hosts. Default: 600.", "S", float),
    ]


@hookimpl
def skyshoal_commands() -> list[CliCommand]:
    join = "Host a part of a run that listens on another machine."
    return [
        CliCommand("join", join, f"{__name__}.commands:join"),
        CliCommand("keys", "Make the keys for a run across machines.", f"{__name__}.commands:keys"),
    ]
