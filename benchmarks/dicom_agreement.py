"""Whether each DICOM series below a folder reads as dcm2niix reads it, such as those of the dcm_qa collections.

python -m benchmarks.dicom_agreement FOLDER...
"""

import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path

import nibabel
import numpy as np

from taskdenoise.core.errors import InputError
from taskdenoise.io.dicom_reader import read_stack
from taskdenoise.io.dicom_series import survey
from taskdenoise.io.folders import files_below

TOLERANCE_MM = 0.05


def converted(files, folder):
    """Return dcm2niix's images, without its Philips scaling, its cropping and its resampling of tilt."""
    (folder / "in").mkdir()
    for number, file in enumerate(files):
        shutil.copy(file, folder / "in" / f"{number}.dcm")
    options = ["-p", "n", "-b", "n", "-z", "n", "-x", "i", "-f", "%s", "-o", folder]
    subprocess.run(["dcm2niix", *options, folder / "in"], capture_output=True, check=False)
    images = [nibabel.load(path) for path in sorted(folder.glob("*.nii")) if "_Eq" not in path.name]
    return [
        (np.asarray(image.dataobj, np.float32), image.affine) for image in images if not image.get_data_dtype().names
    ]


def compare(volume, images):
    """Return how far the farthest corner lies from that of the image with the same voxels; None if there is none."""
    ours = volume.voxels.T
    corners = np.array(list(product(*((0, n - 1) for n in ours.shape))))
    places = (volume.origin + corners[:, ::-1] @ volume.steps) * (-1, -1, 1)
    distances = []
    for (values, affine), flips in product(images, product((False, True), repeat=3)):
        if (*values.shape, 1)[:3] == ours.shape:
            frames = np.flip(values.reshape(*ours.shape, -1), tuple(np.flatnonzero(flips)))
            some = np.s_[::7, ::7]
            likely = np.isclose(frames[some], ours[some][..., None], 1e-4, 1e-3).all((0, 1, 2))
            if any(np.allclose(frames[..., k], ours, 1e-4, 1e-3) for k in np.flatnonzero(likely)):
                theirs = nibabel.affines.apply_affine(
                    affine, np.where(flips, np.array(ours.shape) - 1 - corners, corners)
                )
                distances.append(np.linalg.norm(theirs - places, axis=1).max())
    return min(distances, default=None)


def outcomes(stacks, images):
    for stack in stacks:
        try:
            volume = read_stack(stack, "It")
        except InputError as error:
            yield f"refused: {error}"
            continue
        distance = compare(volume, images)
        if not images:
            yield "read, but not by dcm2niix"
        elif distance is None:
            yield "DIFFERENT VOXELS"
        elif distance < TOLERANCE_MM:
            yield "agrees"
        else:
            kind = (
                "uneven spacing" if not volume.is_evenly_spaced else "tilt" if volume.is_sheared else "DIFFERENT PLACE"
            )
            yield f"same voxels, {kind}: {distance:.2f} mm"


def main():
    by_folder, totals = defaultdict(list), Counter()
    for file in (file for folder in sys.argv[1:] for file in files_below(Path(folder))):
        by_folder[file.parent].append(file)
    for folder, files in by_folder.items():
        found, series = survey(files), defaultdict(list)
        for stack in found.stacks:
            series[stack.tags.text("SeriesInstanceUID")].append(stack)
        for stacks in series.values():
            with tempfile.TemporaryDirectory() as scratch:
                images = converted({item.frame.path for stack in stacks for item in stack.slices}, Path(scratch))
            counts = Counter(outcomes(stacks, images))
            totals["; ".join(sorted(counts))] += 1
            frames = sum(int(np.prod(values.shape[3:])) for values, _ in images)
            print(folder, stacks[0].tags.text("SeriesNumber"), dict(counts), f"of {frames} from dcm2niix", flush=True)
        if others := Counter([*found.damaged.values(), *found.left_out.values()]) - Counter({"not a scan": len(files)}):
            print(folder, "not read:", dict(others))
    for outcome, count in totals.most_common():
        print(f"{count} series: {outcome}")


if __name__ == "__main__":
    main()
