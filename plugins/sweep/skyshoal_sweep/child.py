"""The process that does runs, one after another: `python -m skyshoal_sweep.child FD`."""

import os
import sys
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import attrs
import msgspec

import skyshoal
from skyshoal import BackendError, RunFailed, ScenarioError
from skyshoal.hosting import own_process
from skyshoal_sweep.grid import Job, package_digest
from skyshoal_sweep.runner import INSIDE_A_RUN


class _Bench:
    def __init__(self, job: Job, root: str) -> None:
        self._job, self._root = job, root
        self._stamps: dict[str, int] = {}
        for name, expected in job.packages.items():
            if package_digest(name) != expected:
                raise BackendError(
                    f"the package {name} on {os.uname().nodename} is not the one that the sweep "
                    "began with. Install the same on every machine."
                )
        if root:
            job.parcel.unpack(Path(root))
            os.chdir(root + job.parcel.folder)

    def run(self, table: dict[str, Any], seed: int, out: Path) -> None:
        scenario = attrs.evolve(self._job.parcel, table=table).scenario(self._root)
        try:
            skyshoal.run(scenario, out=out, seed=seed, unattended=True)
        except RunFailed as failure:
            # A full disk is no fault of this run's, so it must not be kept as finished.
            if isinstance(failure.__cause__, OSError):
                raise BackendError(str(failure)) from None
        finally:
            self._check_files()
        if not self._job.recordings:
            (out / "run.mcap").unlink()
        for path in (out / "scenario.toml", *out.glob("*.json")) if self._root else ():
            path.write_bytes(path.read_bytes().replace(self._root.encode(), b""))

    def _check_files(self) -> None:
        """Runs read the files afresh, so an edit would mix two programs in one table."""
        for name, content in self._job.parcel.files.items():
            path = Path(self._root + name)
            stamp = path.stat().st_mtime_ns
            if self._stamps.get(name) != stamp and path.read_bytes() != content:
                raise BackendError(f"{name} changed during the sweep. Run the sweep again.")
            self._stamps[name] = stamp


def _serve(parent: Connection) -> None:
    parent.send_bytes(b"ready")
    job, root, import_path = msgspec.msgpack.decode(
        parent.recv_bytes(), type=tuple[Job, str, list[str]]
    )
    sys.path[:] = import_path
    bench = None
    while True:
        table, seed, out = msgspec.msgpack.decode(parent.recv_bytes())
        verdict = False, ""
        try:
            bench = bench or _Bench(job, root)
            bench.run(table, seed, Path(out))
        except (ScenarioError, BackendError, OSError) as error:
            verdict = isinstance(error, ScenarioError), str(error)
        parent.send_bytes(msgspec.msgpack.encode(verdict))


if __name__ == "__main__":
    own_process()
    os.environ[INSIDE_A_RUN] = "1"
    os.set_inheritable(int(sys.argv[1]), False)
    _serve(Connection(int(sys.argv[1])))
