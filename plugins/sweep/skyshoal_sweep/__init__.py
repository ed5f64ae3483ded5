"""Many runs of one scenario, here or on a Dask cluster: `from skyshoal_sweep import sweep`."""

from typing import TYPE_CHECKING

from skyshoal.hooks import Check, CliCommand, hookimpl, resolve

SKYSHOAL_API = 1

__all__ = ["Results", "load", "sweep"]

if TYPE_CHECKING:
    from skyshoal_sweep.api import sweep
    from skyshoal_sweep.results import Results, load
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return resolve(f"{__name__}.{'api' if name == 'sweep' else 'results'}:{name}")


@hookimpl
def skyshoal_commands() -> list[CliCommand]:
    summary = "Run a scenario over many settings and seeds, here or on a cluster."
    return [CliCommand("sweep", summary, f"{__name__}.command:command")]


@hookimpl
def skyshoal_checks() -> list[Check]:
    return [Check("dask", f"{__name__}.cluster:check")]
