import csv
import os
import signal
import subprocess
import sys
import time

import nibabel
import numpy as np
import psutil
import pytest
from distributed import LocalCluster

from taskdenoise.io.reading import read_volume
from taskdenoise.training.mri_data import anatomies
from Testing.io.specimens import ct_voxels, dicom_slice, enhanced, write_slices
from Testing.phantoms import body, write_image

posix = pytest.mark.skipif(sys.platform == "win32", reason="Needs links or process groups.")


@pytest.fixture(scope="module")
def scheduler():
    """In this process, which has loaded torch already."""
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        dashboard_address=None,
        host="127.0.0.1",
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield "--scheduler", cluster.scheduler_address


def rows(folder):
    return {row["scan"]: row for row in csv.DictReader((folder / "summary.csv").read_text("utf-8").splitlines())}


@posix
def test_every_file_is_accounted_for_and_a_bad_header_fails_one_scan(tmp_path, command, scheduler):
    source = tmp_path / "in"
    bad = dicom_slice(5, SeriesInstanceUID="2.25.8", PixelSpacing=[0, 0])
    write_slices(source / "a", [dicom_slice(0), dicom_slice(1), bad, dicom_slice(2, ImageType=["", "", "LOCALIZER"])])
    (write_slices(source / "b", map(dicom_slice, range(3))) / "0.dcm").write_bytes(b"")
    echoes = [(0, {"MREchoSequence": {"EffectiveEchoTime": time}}) for time in (2.0, 4.0)]
    (source / "linked").symlink_to(write_slices(tmp_path / "elsewhere", [enhanced(echoes)]))
    (source / "a/up").symlink_to(source)
    (source / "gone").symlink_to("nowhere")
    nibabel.Nifti1Pair(ct_voxels().T, np.eye(4)).to_filename(source / "pair.img")
    for name in ("notes.txt", ".hidden", "k.npy"):
        (source / name).write_text("text")
    command(
        "batch", "ct", source, tmp_path / "out", "--strength", 0, *scheduler, refusal="4 denoised, 0 skipped, 3 failed"
    )
    assert {name: (row["outcome"], row["files"]) for name, row in rows(tmp_path / "out").items()} == {
        **dict.fromkeys(["a/series-1", "pair.hdr"], ("denoised", "2")),
        **dict.fromkeys(["linked/series-1", "linked/series-2"], ("denoised", "1")),
        **{"a/2.dcm": ("failed", "1"), "b/series-1": ("failed", "3"), "gone": ("failed", "1")},
        **dict.fromkeys(["a/3.dcm", "a/up", "notes.txt", ".hidden", "k.npy"], ("left out", "1")),
    }
    np.testing.assert_array_equal(read_volume(tmp_path / "out/linked/series-2_denoised.nrrd").voxels, ct_voxels()[1:2])


def test_a_changed_data_file_of_any_name_is_noticed(tmp_path, command, scheduler):
    (source := tmp_path / "in").mkdir()
    write_image(source / "data.mhd", body(1, 32)).rename(source / "scan.mhd")
    words = ("batch", "ct", source, tmp_path / "out", *scheduler)
    assert "1 denoised, 0 skipped, 0 failed." in command(*words) and "1 skipped" in command(*words)
    body(1, 32, seed=1).tofile(source / "data.raw")
    assert "1 denoised" in command(*words)


@posix
def test_ctrl_c_prints_one_line_and_leaves_a_summary(tmp_path):
    (tmp_path / "in").mkdir()
    write_image(tmp_path / "in/a.nrrd", body(200))
    words = [sys.executable, "-m", "taskdenoise", "batch", "ct", tmp_path / "in", tmp_path / "out"]
    hear_it = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, **hear_it) as run:
        while len(psutil.Process(run.pid).children()) < 2 and run.poll() is None:
            time.sleep(0.05)
        os.killpg(run.pid, signal.SIGINT)
        assert run.communicate(timeout=120)[1].split() == ["Aborted!"] and run.returncode
    assert rows(tmp_path / "out")["a.nrrd"]["outcome"] == "not run"


def test_mri_training_knows_a_patient_by_the_dicom_id(tmp_path, rng):
    for k, patient in enumerate("AAB"):
        tags = {"Modality": "MR", "RescaleIntercept": 500, "PatientID": patient, "SeriesInstanceUID": f"2.25.3{k}"}
        write_slices(tmp_path / f"visit{k}", [dicom_slice(n, **tags) for n in range(2)])
    assert sorted(patient for patient, _ in anatomies(tmp_path, 1, rng)) == ["A", "A", "B"]


def test_a_cohort_is_evaluated_in_its_segments_and_pooled_by_patient(tmp_path, command, scheduler):
    source, segments, out = tmp_path / "in", tmp_path / "labels", tmp_path / "out"
    source.mkdir(), segments.mkdir()
    for seed, name in enumerate(["p1_early", "p1_late", "p2", "p3"]):
        write_image(source / f"{name}.nrrd", body(1, 128, seed=seed))
        if name != "p3":
            write_image(segments / f"{name}.nii.gz", (body(1, 128, noise=0) > 0).astype(np.uint8))
    words = ["batch", "evaluate", source, out, "--segments", segments, "--sites", 1, "--realisations", 24, *scheduler]
    assert "2 patients" in command(*words, refusal="3 evaluated, 0 skipped, 1 failed")
    assert "needs one label map" in rows(out)["p3.nrrd"]["message"]
    pooled = (out / "pooled.csv").read_text()
    assert [(row["patients"], row["sites"]) for row in csv.DictReader(pooled.splitlines())] == [("2", "3")] * 2
    command(*words, refusal="0 evaluated, 3 skipped")
    assert (out / "pooled.csv").read_text() == pooled
