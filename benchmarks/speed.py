"""The array-level functions beside their peers. Run it on an idle machine."""

import subprocess
import tempfile
import time
from pathlib import Path

import click
import numpy as np

import taskdenoise as td
from benchmarks.common import anisotropic_diffusion, bm3d, ct_scan, print_table, seconds
from benchmarks.mri_quality import bm3d_complex
from benchmarks.paper_figures import study
from taskdenoise.core.resampling import resize
from taskdenoise.evaluation.options import EvaluationOptions
from taskdenoise.io.samples import abdomen, low_field_abdomen
from taskdenoise.mri.simulation import simulate_scan


def ct_rows():
    hu, spacing = ct_scan(60)
    td.denoise_ct(hu[:2], spacing)
    ours = seconds(lambda: td.denoise_ct(hu, spacing, sigma=1), 2) / len(hu)
    redcnn = seconds(lambda: td.denoise_ct(hu[:8], spacing, sigma=1, model="redcnn")) / 8
    peer = seconds(lambda: bm3d(hu[0].clip(min=-1000) / 1000 + 1, 0.025))
    diffusion = seconds(lambda: anisotropic_diffusion(hu[:24])) / 24
    yield "CT, a 512 x 512 slice of a volume", ours, "`redcnn`, 24 channels", redcnn, redcnn / ours
    yield "", ours, "BM3D", peer, peer / ours
    yield "", ours, "Anisotropic diffusion", diffusion, diffusion / ours


def mri_rows():
    from sigpy.mri.app import EspiritCalib

    anatomy = np.abs(resize(abdomen().voxels, (256, 256)))
    scan = simulate_scan(np.repeat(anatomy, 16, 0), 10, np.random.default_rng(0), coils=12)
    ours = seconds(lambda: td.sensitivity_maps(scan.coils), 3) / 16
    kspace = np.fft.fftshift(np.fft.fft2(np.fft.ifftshift(scan.coils[:, 0], (1, 2))), (1, 2)).astype(np.complex64)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.hdr").write_text("# Dimensions\n256 256 1 12\n")
        kspace.tofile(Path(folder, "k.cfl"))
        bart = seconds(
            lambda: subprocess.run(["bart", "ecalib", "-m1", "k", "maps"], cwd=folder, check=True, capture_output=True),
            3,
        )
    yield "Maps, 12 coils at 256 x 256", ours, "`bart ecalib -m1`", bart, bart / ours
    given = scan.coils[:, 0]
    for name, maps in (
        ("Ours", td.sensitivity_maps(scan.coils[:, :1])[:, 0]),
        ("sigpy's", EspiritCalib(kspace, crop=0, show_pbar=False).run()),
    ):
        clean = scan.maps * scan.truth[0]
        errors = (np.linalg.norm(x - maps * (maps.conj() * x).sum(0)) / np.linalg.norm(x) for x in (given, clean))
        print(name, "projection error on the data {:.4f}, on noise-free coils {:.4f}".format(*errors))
    image = simulate_scan(np.repeat(anatomy, 32, 0), 6, np.random.default_rng(0), coils=1)
    ours = seconds(lambda: td.denoise_mri(image.coils[0]), 3) / 32
    peer = seconds(lambda: bm3d_complex(image.coils[0, 0], float(np.sqrt(image.covariance.real[0, 0]))))
    yield "MRI, a complex 256 x 256 slice of a volume", ours, "BM3D, real and imaginary", peer, peer / ours


def round_times(chosen):
    start = time.perf_counter()
    return [time.perf_counter() - start for _ in chosen.rounds()]


def evaluation_times():
    coils = study(low_field_abdomen(), (0, 140, 150), "low-contrast", EvaluationOptions())
    times = round_times(coils)
    print(
        f"One lesion in eight coils: first verdict {times[0]:.1f} s, its last {times[1]:.1f} s, all {times[-1]:.1f} s"
    )


@click.command(help=__doc__)
def main():
    rows = [*ct_rows(), *mri_rows()]
    evaluation_times()
    print_table(["Job", "Ours, s", "Peer", "Peer, s", "Ratio"], ([*row[:4], f"{row[4]:.1f}"] for row in rows), 3)


if __name__ == "__main__":
    main()
