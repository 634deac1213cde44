import csv
import os
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
from distributed import Client, LocalCluster, Nanny, Scheduler, SpecCluster, Worker

import taskdenoise as td
from Testing.phantoms import body, read_voxels, write_image, write_series

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}


def outcomes(folder):
    with (folder / "summary.csv").open() as file:
        return {row["scan"]: row["outcome"] for row in csv.DictReader(file)}


def test_importing_the_package_and_its_command_loads_nothing_heavy():
    code = "import sys, taskdenoise.cli; print({'torch', 'numpy', 'SimpleITK'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"


def test_the_demo_writes_volumes_and_pictures(tmp_path, command):
    command("demo", tmp_path)
    result, residual, given = (
        read_voxels(tmp_path / f"ct_{name}.nrrd") for name in ("denoised", "residual", "low_dose")
    )
    np.testing.assert_allclose(result + residual, given, atol=0.01)
    assert residual.std() > 5 and read_voxels(tmp_path / "mri_residual.nrrd").std() > 5
    assert all((tmp_path / name).stat().st_size > 50_000 for name in ("ct.png", "mri.png"))


def test_a_batch_outlives_a_bad_scan_and_skips_what_is_finished(tmp_path, command, monkeypatch):
    monkeypatch.setattr("taskdenoise.cli.cluster._MOST_LOCAL_WORKERS", 1)  # each takes seconds to load torch
    source, out = write_series(tmp_path / "in/a", [0, 2]).parent, tmp_path / "in/out"
    write_image(source / "=b.nii", body(2, 48))
    (source / "bad.nrrd").write_text("no")
    command("batch", "ct", source, out, refusal="2 denoised, 0 skipped, 1 failed")
    assert outcomes(out) == {"a/series-1": "denoised", "'=b.nii": "denoised", "bad.nrrd": "failed"}
    np.testing.assert_allclose(
        read_voxels(out / "=b.nii_denoised.nrrd"), td.denoise_ct(body(2, 48), (2, 0.7, 0.7)), atol=1e-3
    )
    (source / "bad.nrrd").unlink()
    assert "0 denoised, 2 skipped" in command("batch", "ct", source, out)
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, protocol="tcp://", **LOOPBACK) as cluster:
        again = command("batch", "ct", source, out, "--sigma", 1, "--scheduler", cluster.scheduler_address)
    assert "2 denoised, 0 skipped" in again


def test_a_batch_finishes_when_one_of_two_workers_is_killed(tmp_path, command):
    (tmp_path / "in").mkdir()
    for k in range(8):
        write_image(tmp_path / f"in/{k}.nrrd", body(12, seed=k))
    # The survivor is in this process, which has loaded torch already.
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    workers = {kind.__name__: {"cls": kind, "options": {"nthreads": 1, **local}} for kind in (Worker, Nanny)}
    with SpecCluster(workers, {"cls": Scheduler, "options": local}) as cluster, Client(cluster) as client:
        client.wait_for_workers(2)
        (victim,), finished_at_kill = set(client.run(os.getpid).values()) - {os.getpid()}, []

        def kill_midway():
            while not (done := list(tmp_path.glob("out/*.json"))) and client.status == "running":
                time.sleep(0.01)
            psutil.Process(victim).kill()
            finished_at_kill.append(len(done))

        threading.Thread(target=kill_midway).start()
        command("batch", "ct", tmp_path / "in", tmp_path / "out", "--scheduler", cluster.scheduler_address)
    assert 0 < finished_at_kill[0] < 8
    assert list(outcomes(tmp_path / "out").values()) == ["denoised"] * 8
