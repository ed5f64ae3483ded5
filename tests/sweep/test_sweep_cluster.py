"""Against Dask's own scheduler and worker programs."""

import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest
from distributed import Client

from skyshoal import Result, ScenarioError
from skyshoal.backend import free_port
from skyshoal_sweep import sweep

pytestmark = pytest.mark.slow

LOSS = "networks.air.loss"


@pytest.fixture
def cluster(tmp_path):
    port, home = free_port(), tmp_path / "cluster"
    address = f"tcp://127.0.0.1:{port}"
    home.mkdir()

    def start(program, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *arguments]
        command += ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        return subprocess.Popen(command, cwd=home, stderr=subprocess.DEVNULL)

    scheduler = start("scheduler", f"--port={port}")
    options = (address, "--nthreads=1", "--no-nanny", f"--local-directory={home}")
    workers = [start("worker", *options) for _ in range(2)]
    try:
        with Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield SimpleNamespace(
                address=address, scheduler=scheduler, workers=workers, client=client, home=home
            )
    finally:
        for process in (*workers, scheduler):
            process.kill()
            process.wait()


def test_digests_are_the_local_ones_though_a_worker_is_killed(study, cluster, tmp_path):
    process = study.start(f"--vary={LOSS}=0,0.3", "--seeds=6", f"--cluster={cluster.address}")
    study.wait_until_held(2)
    cluster.workers[0].kill()
    cluster.workers[0].wait()
    study.gate.touch()
    errors = process.communicate(timeout=200)[1]
    assert process.returncode == 0, errors
    assert len(study.journal()) > 12, "the killed worker had no run to lose"
    rows = study.table()
    local = sweep(study.folder, {LOSS: [0, 0.3]}, seeds=6, set=study.gated, out=tmp_path / "local")
    assert [row["digest"] for row in rows] == [row["digest"] for row in local.rows]
    assert len({row["digest"] for row in rows}) == 12

    folder = study.out / rows[0]["folder"]
    assert (folder / "output.txt").read_text().startswith(str(cluster.home)), "not the sent copy"
    result = Result(folder)
    assert len(result.table("packets")["time"]) == 100
    assert result.scenario["vehicles"][0]["agent"] == f"{study.folder}/mission.py:ping"


def test_it_resumes_and_leaves_the_cluster_clean_for_the_next_sweep(study, cluster):
    process = study.start("--seeds=8", f"--cluster={cluster.address}")
    study.wait_until_held(2)
    process.send_signal(signal.SIGTERM)
    assert "resumes" in process.communicate(timeout=120)[1]
    finished = len(study.table())
    study.gate.touch()
    resumed = sweep(study.folder, seeds=8, set=study.gated, out=study.out, cluster=cluster.client)
    assert 3 == finished == 8 - resumed.ran and not resumed.failed

    (study.folder / "tuning.py").write_text("COUNT = 7")
    modes = {"vehicles.0.params.mode": ["crash", "raise", "fine"]}
    rows = sweep(study.folder, modes, out=study.out, cluster=cluster.client).rows
    assert [row["status"] for row in rows] == ["crashed", "failed", "ok"]
    assert rows[2]["result.1.heard"] == 7
    assert len(cluster.client.nthreads()) == 2
    assert not list(cluster.home.rglob("mission.py"))


def test_a_lost_scheduler_ends_the_sweep_with_its_finished_runs_kept(study, cluster):
    process = study.start("--seeds=8", f"--cluster={cluster.address}")
    study.wait_until_held(2)
    cluster.client.close()
    cluster.scheduler.kill()
    assert "the cluster failed" in process.communicate(timeout=200)[1]
    assert process.returncode == 1 and study.table()


def test_a_bad_address_is_bad_input(study):
    with pytest.raises(ScenarioError, match="--cluster"):
        sweep(study.folder, out=study.out, cluster="nonsense://127.0.0.1:0")
