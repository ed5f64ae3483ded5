"""Shows a run's vehicles to MAVLink ground stations, and takes their commands."""

from skyshoal.hooks import RunOption, Watcher, hookimpl

SKYSHOAL_API = 1


@hookimpl
def skyshoal_options() -> list[RunOption]:
    return [
        RunOption("gcs", "Show the vehicles to a ground station at udp:HOST:PORT.", "URL"),
        RunOption("gcs_vehicles", "For --gcs: only these vehicles, as in 1,5,10-20.", "IDS"),
    ]


@hookimpl
def skyshoal_observers() -> list[Watcher]:
    return [Watcher("gcs", f"{__name__}.gateway:Gateway")]
