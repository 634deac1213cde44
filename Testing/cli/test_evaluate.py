import csv

import numpy as np
import pytest

import taskdenoise as td
from Testing.phantoms import body, radius, write_image

QUICK = ("--realisations", 24, "--lesion", "calcification")


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.fixture
def source(tmp_path):
    return write_image(tmp_path / "in.nrrd", body(1, 160))


def test_a_function_in_the_working_folder_is_scored_at_sites_in_a_segment(command, source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_filters.py").write_text("def idle(volume, spacing_mm):\n    return volume\n")
    write_image(tmp_path / "labels.nrrd", np.where(radius(160)[None] < 15, 2, 1).astype(np.uint8))
    words = ["--segment", "labels.nrrd", "--label", 2, "--sites", 1, "--compare", "mine=my_filters:idle", "--no-redcnn"]
    said = command("evaluate", source, *QUICK, *words, "--doses", 50, "--dose-csv", "dose.csv", "--json", "all.json")
    (lesion,) = td.Evaluation.from_json((tmp_path / "all.json").read_text()).lesions
    assert radius(160)[tuple(lesion.facts["at"][1:])] < 15 and "mine matches this scan at 100%" in said
    assert [row["dose_percent"] for row in rows(tmp_path / "dose.csv") if row["method"] == "mine"] == ["50.0", "100.0"]


def test_scans_go_out_as_dicom_and_come_back(command, source, tmp_path):
    trials = tmp_path / "trials"
    command("evaluate", source, *QUICK, "--at", 80, 80, 0, "--write-trials", trials, "--trials-format", "dicom")
    command("score", trials, trials / "scans", "--csv", tmp_path / "a.csv")
    d_primes = {row["method"]: float(row["d_prime"]) for row in rows(tmp_path / "a.csv")}
    assert d_primes["scans"] == pytest.approx(d_primes["none"], rel=0.01)


def test_our_own_outputs_are_refused(command, source, tmp_path):
    for out in (tmp_path / "out.nii.gz", tmp_path / "dicom"):
        command("ct", source, out)
        command("evaluate", out, "--at", 80, 80, 0, refusal="was made by TaskDenoise")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--lesion", "disc"], "Place the lesions"),
        (["--at", 1, 1, 0, "--sites", 2], "not both"),
        (["--sites", 1, "--lesion", "disc:faint"], "needs numbers"),
        (["--sites", 1, "--lesion", "blob"], "must be one of"),
        (["--compare", "gaussian"], "MODULE:FUNCTION"),
        (["--sites", 1, "--dose-csv", "a.csv"], "needs --dose"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(command, source, words, cause):
    command("evaluate", source, *words, refusal=cause)
