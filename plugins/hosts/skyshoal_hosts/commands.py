"""`skyshoal join` and `skyshoal keys`."""

import socket
from pathlib import Path
from typing import Annotated

import typer

from skyshoal import BackendError
from skyshoal_hosts import worker
from skyshoal_hosts.keys import WAIT, GuardedAddress, write_keys


def join(
    address: Annotated[str, typer.Argument(help="HOST:PORT, where the run listens.")],
    name: Annotated[
        str | None, typer.Option(help="The scenario's name for this host. Default: its own.")
    ] = None,
    key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="host.key, from `skyshoal keys`.")
    ] = None,
    wait: Annotated[float, typer.Option(help="Seconds to wait for the run.")] = WAIT,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For backends' logs. Default: in runs/.")
    ] = None,
) -> None:
    """Host a part of a run that was started elsewhere with `--listen`."""
    status = worker.join(
        GuardedAddress.of(address, key, wait, "host"), name or socket.gethostname(), out
    )
    if status == "failed":
        raise BackendError("the run failed. Its own output says why.")
    print(f"The run ended: {status}.")


def keys(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Make the keys for a run across machines."""
    write_keys(folder)
    print(
        f"Keep {folder / 'run.key'} here, for `skyshoal run --listen ADDRESS --key`.\n"
        f"Copy {folder / 'host.key'} to each other machine, for `skyshoal join ADDRESS --key`."
    )
