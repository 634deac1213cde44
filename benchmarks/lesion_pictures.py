"""The noisy slices that the lesion check puts its discs in."""

import numpy as np
from scipy import fft, ndimage

import taskdenoise as td
from benchmarks.lesion_scores import Picture
from taskdenoise.mri.simulation import complex_noise, random_phase, ring_of_coils

CT_NOISE_HU, CT_PIXEL_MM, CT_SIZE, MRI_SIZE = 30.0, 0.7, 512, 320
KERNELS = {
    "soft": lambda f: np.cos(np.pi * np.minimum(f / 0.7, 0.5)) ** 2,  # Hann, ending at 70% of Nyquist
    "Hann": lambda f: np.cos(np.pi * np.minimum(f, 0.5)) ** 2,
    "sharp": lambda f: np.sinc(f) ** 2 * (f < 0.55),  # a ramp, with linear interpolation
}


def ct_noise(kernel, shape, rng, deviation=CT_NOISE_HU):
    """Return back-projected noise, and its spectrum as BM3D takes it."""
    frequency = np.hypot(fft.fftfreq(shape[0])[:, None], fft.fftfreq(shape[1]))
    power = frequency * KERNELS[kernel](frequency) ** 2
    power *= deviation**2 / power.mean()
    noise = fft.ifft2(fft.fft2(rng.standard_normal(shape)) * np.sqrt(power)).real
    return noise.astype(np.float32), power * power.size


def flat_tissue(kernel, count, rng):
    """A disc of soft tissue in air."""
    radius = np.hypot(*(np.mgrid[:CT_SIZE, :CT_SIZE] - CT_SIZE // 2))
    truth = ndimage.gaussian_filter(np.where(radius < 250, 40, -1000).astype(np.float32), 0.8)
    noises = (ct_noise(kernel, truth.shape, rng) for _ in range(count))
    return [Picture(truth + noise, CT_PIXEL_MM, radius < 240, truth, noise=power) for noise, power in noises]


def cleaned_anatomy(volumes):
    """The middle slice of each scan, without its own noise, which would count as anatomy."""
    middles = [(volume.voxels[len(volume.voxels) // 2], volume.spacing_mm[2]) for volume in volumes]
    return [(td.denoise_ct(hu, (pixel, pixel), look="smooth"), pixel) for hu, pixel in middles]


def real_anatomy(kernel, anatomy, rng):
    """Lesions go anywhere in soft tissue: beside vessels and the borders of organs too."""
    pictures = []
    for truth, pixel_mm in anatomy:
        noise, power = ct_noise(kernel, truth.shape, rng)
        usable = ndimage.binary_opening((truth > -150) & (truth < 250), iterations=2)
        noisy, repeat = (truth + each * (truth > -1100) for each in (noise, ct_noise(kernel, truth.shape, rng)[0]))
        pictures.append(Picture(noisy, pixel_mm, usable, truth, noise=power, repeat=repeat))
    return pictures


def uniform(hu, hu_range=(-130, 150)):
    """Return the evenest parts of what lies in this range inside the body, found from the noisy slice alone."""
    smooth = ndimage.gaussian_filter(hu, 3)
    tissue = (smooth > hu_range[0]) & (smooth < hu_range[1]) & ndimage.binary_fill_holes(smooth > -800)
    if not tissue.any():
        return tissue
    spread = ndimage.maximum_filter(smooth, 9) - ndimage.minimum_filter(smooth, 9)
    return ndimage.binary_opening(tissue & (spread < 2 * np.quantile(spread[tissue], 0.1)), iterations=3)


def real_noise(slices, pixel_mm, hu_range=(-130, 150)):
    pictures = (Picture(hu, pixel_mm, uniform(hu, hu_range)) for hu in slices.astype(np.float32))
    return [picture for picture in pictures if picture.usable.any()]


def phantom_noise(slices, pixel_mm):
    """The head phantom is a dry skull. Its even parts are plastic inserts, and the air under its vault."""
    count = len(slices)
    return {
        "plastic": real_noise(slices[1 : count // 2 : 2], pixel_mm, (50, 150)),
        "air": real_noise(slices[2 * count // 3 : 9 * count // 10 : 2], pixel_mm, (-1030, -950)),
    }


def mr_tissue(kind, snr, count, rng, coils=8):
    """A disc of even tissue in air, with unit noise, as a "magnitude", "complex" or "coils" scan. Pixels are 1 mm."""
    radius = np.hypot(*(np.mgrid[:MRI_SIZE, :MRI_SIZE] - MRI_SIZE // 2))
    truth, pictures = ndimage.gaussian_filter(snr * (radius < 150).astype(np.float32), 0.6), []
    for _ in range(count):
        unit = np.exp(1j * random_phase(truth[None], 0.3, rng)[0]).astype(np.complex64)
        if kind == "coils":
            unit = unit * ring_of_coils(coils, truth.shape, rng)
        noisy = truth * unit + complex_noise(unit.shape, rng)
        pictures.append(Picture(noisy, 1.0, radius < 142, truth, unit, noise=1.0))
    return pictures
