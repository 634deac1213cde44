"""No output costs the user a file, and a bad output path is refused before the work."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from taskdenoise import pipeline
from taskdenoise.core.staging import staged
from taskdenoise.io.reading import read_volume
from Testing.io.specimens import ct_voxels, dicom_slice, write_slices
from Testing.phantoms import body, read_voxels, write_image

posix = pytest.mark.skipif(sys.platform == "win32", reason="Needs resource limits, links or signals.")


@pytest.fixture
def source(tmp_path):
    return write_image(tmp_path / "in.nrrd", body(2, 32))


@pytest.fixture
def no_work(monkeypatch):
    monkeypatch.setattr(pipeline, "denoise", lambda *_: pytest.fail("The work began."))


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@posix
@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr", "a.nii", "a.nii.gz", "a.mha", "a.mhd", "series"])
@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(share=st.floats(0, 1))
def test_a_disk_that_fills_at_any_point_keeps_the_earlier_result(name, share, source, tmp_path, command):
    import resource

    out = tmp_path / "out"
    if not out.exists():
        command("ct", source, out / name, "--strength", 0)
    before, unlimited = contents(out), resource.getrlimit(resource.RLIMIT_FSIZE)
    largest = max(len(data) for data in before.values() if data)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(share * (largest - 40)), unlimited[1]))  # a UID's length varies
    try:
        command("ct", source, out / (name if "." in name else "other"), "--strength", 0, refusal="File too large")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
    assert contents(out) == before


@posix
def test_a_figure_that_does_not_fit_holds_back_the_volume_too(source, tmp_path, command):
    import resource

    command("ct", source, tmp_path / "a.nii", "--figure", tmp_path / "a.png")
    before, unlimited = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before[tmp_path / "a.nii"]), unlimited[1]))
    try:
        command("ct", source, tmp_path / "a.nii", "--figure", tmp_path / "a.png", "--sigma", 1, refusal="a.png")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
    assert contents(tmp_path) == before


def test_files_that_we_did_not_write_are_never_replaced(source, tmp_path, command, no_work):
    write_image(tmp_path / "scan.mhd", body(2, 32)).rename(tmp_path / "orig.mhd")
    write_image(tmp_path / "b.mhd", body(2, 32))
    for name in ("unreadable.nii", "photo.png", "data.csv", "page.html", "ct_low_dose.nrrd"):
        (tmp_path / name).write_text("mine")
    before, evaluate = contents(tmp_path), ("evaluate", source, "--at", 16, 16, 0)
    command("ct", tmp_path / "orig.mhd", tmp_path / "scan.mhd", refusal="overwrite an input")
    command("ct", source, tmp_path / "b.nhdr", refusal='"b.raw"')
    command("ct", source, tmp_path / "unreadable.nii", refusal="did not write")
    command("ct", source, tmp_path / "a.nii", "--figure", tmp_path / "photo.png", refusal="did not write")
    command(*evaluate, "--csv", tmp_path / "b.mhd", refusal="names a scan")
    for option, name in (
        ("--csv", "data.csv"),
        ("--figure", "photo.png"),
        ("--report", "page.html"),
        ("--csv", "b.raw"),
    ):
        command(*evaluate, option, tmp_path / name, refusal="did not write")
    command("demo", tmp_path, refusal="did not write")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["a.mhd", "a.nii.gz"])
def test_an_output_of_0_5_0_is_still_ours(name, source, tmp_path, command):
    import SimpleITK as sitk

    image = sitk.GetImageFromArray(ct_voxels())
    image.SetMetaData("TaskDenoise.Format", "1")
    image.SetMetaData("ITK_FileNotes", "Written by TaskDenoise")
    sitk.WriteImage(image, str(tmp_path / name))
    command("ct", source, tmp_path / name, "--strength", 0)
    np.testing.assert_array_equal(read_voxels(tmp_path / name), body(2, 32))


def test_an_evaluation_and_a_figure_may_replace_their_earlier_selves(tmp_path, command):
    source = write_image(tmp_path / "in.nrrd", body(1))
    words = ["evaluate", source, "--realisations", 24, "--no-redcnn", "--lesion", "calcification"]
    words += ["--csv", tmp_path / "a.csv", "--figure", tmp_path / "a.png", "--report", tmp_path / "a.html"]
    command(*words, "--at", 48, 48, 0)
    command(*words, "--at", 999, 0, 0, refusal="outside the volume")  # which comes after the outputs are checked


def test_a_bad_output_path_is_refused_before_the_work(source, tmp_path, command, no_work):
    command("ct", source, tmp_path / "series", "--figure", tmp_path / "series/a.png", refusal="inside the output")
    command("ct", source, source / "a.nii", refusal="is not a folder")
    command("ct", source, tmp_path / "new" / f"{'a' * 300}.nii", refusal="cannot be written")
    assert list(tmp_path.iterdir()) == [source]


def test_the_current_folder_and_a_percent_sign_are_good_outputs(source, tmp_path, command, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    command("ct", source, ".")
    assert sorted(os.listdir()) == ["00001.dcm", "00002.dcm"]  # noqa: PTH208 - as the user's shell would see it
    for _ in range(2):
        command("ct", source, "dose 50%d.mhd", "--strength", 0)
    np.testing.assert_array_equal(read_voxels("dose 50%d.mhd"), body(2, 32))


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems allow no such name.")
def test_links_and_names_that_are_not_utf_8_are_written_through(source, tmp_path, command):
    (tmp_path / "real").mkdir()
    (tmp_path / "series").symlink_to("real")
    (tmp_path / "link.nii").symlink_to("target.nii")
    for name, real in (("series", "real"), ("link.nii", "target.nii"), ("caf\udce9.mhd",) * 2, ("\udcff.nhdr",) * 2):
        command("ct", source, tmp_path / name)
        assert read_volume(tmp_path / real).voxels.shape == (2, 32, 32)
    assert (tmp_path / "series").is_symlink() and (tmp_path / "link.nii").is_symlink()


def test_the_next_run_removes_what_a_killed_one_left_but_not_what_a_live_one_writes(tmp_path):
    code = "import sys, pathlib; from taskdenoise.core.staging import staged\n"
    code += "with staged(pathlib.Path(sys.argv[1])) as draft: draft.write_text('patient'); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, tmp_path / "theirs"], **pipes) as other:
        other.stdout.readline()
        with staged(tmp_path / "ours") as draft:
            draft.touch()
        assert [path.read_text() for path in tmp_path.glob("[!.]*/*/theirs")] == ["patient"]
        other.kill()
    with staged(tmp_path / "ours") as draft:
        draft.touch()
    assert list(tmp_path.iterdir()) == [tmp_path / "ours"]


@posix
def test_a_terminated_run_leaves_nothing(tmp_path, command, monkeypatch):
    import signal

    from taskdenoise.cli import outputs

    def write_and_be_killed(*arguments):
        write(*arguments)
        signal.raise_signal(signal.SIGTERM)

    write = outputs.write_dicom_series
    monkeypatch.setattr(outputs, "write_dicom_series", write_and_be_killed)
    command("ct", write_slices(tmp_path / "in", [dicom_slice(0)]), tmp_path / "out", refusal="Aborted")
    assert list(tmp_path.iterdir()) == [tmp_path / "in"]
