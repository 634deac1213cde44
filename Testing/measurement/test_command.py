import csv

import numpy as np
import pytest
import SimpleITK as sitk
from click.testing import CliRunner

import taskdenoise as td
from benchmarks.known_phantom import Phantom
from taskdenoise.cli import main
from taskdenoise.measurement.results import Measurement

PHANTOM = Phantom(((30, 32, 14, 200), (30, 90, 5, 8)), size=120)
POINTS = ["--insert", "33,28,2", "--insert", "90,30,2,5,8", "--unit", "HU"]
INSERTS = [(2, 28, 33), td.Insert((2, 30, 90), 5, 8)]


def write(path, voxels, spacing_mm=PHANTOM.spacing_mm):
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing(spacing_mm[::-1])
    path.parent.mkdir(exist_ok=True)
    sitk.WriteImage(image, path)
    return path


def run(*arguments):
    return CliRunner().invoke(main, ["measure", *map(str, arguments)])


def test_files_give_the_numbers_that_arrays_do_and_every_export_holds_them(tmp_path, rng):
    present, absent = PHANTOM.scan(8, rng).reshape(2, 4, 120, 120), PHANTOM.noise(8, rng).reshape(2, 4, 120, 120)
    for k in range(2):
        write(tmp_path / "with" / f"{k}.nrrd", present[k])
    without = [part for k in range(2) for part in ("--absent", write(tmp_path / f"{k}.nii.gz", absent[k]))]
    outputs = ["--csv", tmp_path / "a.csv", "--json", tmp_path / "a.json"]
    assert run(tmp_path / "with", *without, *POINTS, *outputs).exit_code == 0
    result = run(tmp_path / "with", *without, *POINTS, *outputs)
    expected = td.measure(present, PHANTOM.spacing_mm, absent=absent, inserts=INSERTS)
    assert result.output == f"{expected}\n"
    assert Measurement.from_json((tmp_path / "a.json").read_text()) == expected
    with (tmp_path / "a.csv").open() as file:
        rows = list(csv.DictReader(file))

    def column(item, quantity, name="value"):
        return [float(row[name]) for row in rows if (row["item"], row["quantity"]) == (item, quantity)]

    assert column("Insert 1", "f50") == [expected.inserts[0].f50]
    assert column("Insert 2", "d_prime", "low") == [expected.inserts[1].low]
    assert column("Insert 1", "transfer") == expected.inserts[0].transfer
    assert column("Noise", "spectrum", "frequency_per_mm") == expected.noise.frequencies


def test_a_users_name_stays_text_in_the_report_and_the_table(tmp_path, rng):
    named = [td.Insert((28, 33), name="=<b>$_$")]
    scan = PHANTOM.scan(4, rng)
    found = td.measure(scan, PHANTOM.spacing_mm, absent=PHANTOM.noise(4, rng), inserts=named, reference=scan + 1)
    for name in ("a.html", "a.csv"):
        found.save(tmp_path / name)
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "=&lt;b&gt;$_$" in page and "=<b>" not in page and f"{found.inserts[0].f50:.3f}" in page
    assert "\n'=<b>" in (tmp_path / "a.csv").read_text()
    with pytest.raises(td.InputError, match="must end in"):
        found.save(tmp_path / "a.nrrd")


def test_slices_may_lie_along_any_axis_of_the_file(tmp_path, rng):
    scan = PHANTOM.scan(4, rng)
    path = write(tmp_path / "a.nrrd", scan.transpose(1, 2, 0), (0.5, 0.5, 2.5))
    assert run(path, "--insert", "2,33,28", "--json", tmp_path / "a.json").exit_code == 0
    (found,) = Measurement.from_json((tmp_path / "a.json").read_text()).inserts
    assert found.f50 == td.measure(scan, PHANTOM.spacing_mm, inserts=INSERTS[:1]).inserts[0].f50
    assert found.at == pytest.approx([30, 32, 2], abs=0.1)


def test_refusals_name_the_cause_and_write_nothing(tmp_path, rng):
    voxels = PHANTOM.scan(4, rng)
    scan, other = write(tmp_path / "a.nrrd", voxels), write(tmp_path / "b.nrrd", voxels, (2.5, 0.6, 0.6))
    (tmp_path / "mine.csv").write_text("mine")
    for arguments, cause in (
        (["--reference", other], "does not lie on the grid"),
        (["--absent", other], "differ in size"),
        (["--insert", "1,2"], "X,Y,Z"),
        (["--insert", "1,2,3,-4"], "positive diameter"),
        (["--slices", 0, 9], "--slices takes"),
        (["--csv", tmp_path / "mine.csv"], "did not write"),
    ):
        result = run(scan, *arguments, "--json", tmp_path / "a.json")
        assert result.exit_code and cause in result.output and not (tmp_path / "a.json").exists()
    assert np.array_equal(sitk.GetArrayFromImage(sitk.ReadImage(scan)), voxels)
