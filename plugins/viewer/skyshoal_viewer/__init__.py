"""See a run: a live page, a replay, a report with figures, and exports."""

from skyshoal.hooks import CliCommand, RunOption, Watcher, hookimpl

SKYSHOAL_API = 1


@hookimpl
def skyshoal_commands() -> list[CliCommand]:
    return [
        CliCommand(name, summary, f"{__name__}.commands:{name}")
        for name, summary in [
            ("view", "Replay a run in the browser."),
            ("report", "Write a run's report and figures, or compare two runs."),
            ("export", "Write a run as CSV, Parquet, KML, tlog or a ROS 2 bag."),
        ]
    ]


@hookimpl
def skyshoal_options() -> list[RunOption]:
    return [
        RunOption("view", "Watch and steer the run in the browser."),
        RunOption("view_paused", "With --view: wait at time zero until you press Run."),
        RunOption("view_port", "With --view: the port. Default: a free one.", "PORT"),
    ]


@hookimpl
def skyshoal_observers() -> list[Watcher]:
    return [
        Watcher("view", f"{__name__}.live:LiveView"),
        Watcher("view_paused", f"{__name__}.live:NeedsView"),
        Watcher("view_port", f"{__name__}.live:NeedsView"),
    ]
