"""The process that does runs, one after another: `python -m skyshoal_sweep.child JOB_FILE`."""

import json
import os
import platform
import sys
from pathlib import Path
from typing import Any, BinaryIO

import attrs
import msgspec

import skyshoal
from skyshoal import BackendError, Parcel, RunFailed, ScenarioError
from skyshoal.hosting import own_process
from skyshoal_sweep.grid import Job, package_digest
from skyshoal_sweep.runner import INSIDE_A_RUN, READY


class _Bench:
    def __init__(self, job: Job, root: str) -> None:
        self._job, self._root = job, root
        self._stamps: dict[str, int] = {}
        for name, expected in job.packages.items():
            if package_digest(name) != expected:
                raise BackendError(
                    f"the package {name} on {platform.node()} is not the one that the sweep "
                    "began with. Install the same on every machine."
                )
        if root:
            job.parcel.unpack(Path(root))
            os.chdir(Parcel.place(root, job.parcel.folder))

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
        quoted_root = json.dumps(self._root, ensure_ascii=False)[1:-1].encode()
        for path in (out / "scenario.toml", *out.glob("*.json")) if self._root else ():
            path.write_bytes(path.read_bytes().replace(quoted_root, b""))

    def _check_files(self) -> None:
        """Runs read the files afresh, so an edit would mix two programs in one table."""
        for name, content in self._job.parcel.files.items():
            path = Parcel.place(self._root, name)
            stamp = path.stat().st_mtime_ns
            if self._stamps.get(name) != stamp and path.read_bytes() != content:
                raise BackendError(f"{name} changed during the sweep. Run the sweep again.")
            self._stamps[name] = stamp


def _serve(job_file: Path, orders: BinaryIO, answers: BinaryIO) -> None:
    job, root, import_path = msgspec.msgpack.decode(
        job_file.read_bytes(), type=tuple[Job, str, list[str]]
    )
    sys.path[:] = import_path
    answers.write(READY)
    bench = None
    for _ in orders:
        table, seed, out = msgspec.msgpack.decode(job_file.with_name("order").read_bytes())
        os.lseek(2, 0, os.SEEK_END)  # the log was emptied, and Windows would leave a gap
        verdict = False, ""
        try:
            bench = bench or _Bench(job, root)
            bench.run(table, seed, Path(out))
        except (ScenarioError, BackendError, OSError) as error:
            verdict = isinstance(error, ScenarioError), str(error)
        answers.write(json.dumps(verdict).encode() + b"\n")
        answers.flush()


if __name__ == "__main__":
    own_process()
    os.environ[INSIDE_A_RUN] = "1"
    with open(os.dup(0), "rb") as orders, open(os.dup(1), "wb") as answers:
        # From here on, agents read nothing and print into the log.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        _serve(Path(sys.argv[1]), orders, answers)
