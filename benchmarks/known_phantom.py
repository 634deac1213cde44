"""A phantom whose blur and noise are known exactly, and the closed forms that a measurement of it must give."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, integrate, special


def gaussian_blur(sd_mm):
    return lambda frequency: np.exp(-2 * (np.pi * sd_mm * frequency) ** 2)


def sharpening_blur(frequency):
    """It rises to 1.15 before it falls, like a lung kernel."""
    return (1 + 8 * frequency**2) * gaussian_blur(0.47)(frequency)


def white(frequency):
    return np.ones_like(frequency)


def ramp_and_hann(frequency, cutoff=1.0):
    """The shape of the noise spectrum of filtered back-projection."""
    return frequency * np.cos(np.pi / 2 * np.minimum(frequency / cutoff, 1)) ** 4


@dataclass(frozen=True)
class Phantom:
    """Inserts are (row, column, diameter in mm, contrast). `blur` and `texture` take cycles a mm."""

    inserts: tuple = ()
    blur: object = gaussian_blur(0.6)
    texture: object = ramp_and_hann
    sd: float = 10.0
    size: int = 192
    pixel_mm: tuple = (0.5, 0.5)

    @property
    def spacing_mm(self):
        return (2.5, *self.pixel_mm)

    @property
    def frequencies(self):
        return np.hypot(fft.fftfreq(self.size, self.pixel_mm[0])[:, None], fft.fftfreq(self.size, self.pixel_mm[1]))

    def image(self):
        frequency, turns = np.maximum(self.frequencies, 1e-9), fft.fftfreq(self.size)
        spectrum = np.zeros(frequency.shape, complex)
        for row, column, diameter, contrast in self.inserts:
            disc = contrast * diameter / 2 * special.j1(np.pi * diameter * frequency) / frequency
            spectrum += disc * np.exp(-2j * np.pi * (row * turns[:, None] + column * turns))
        return fft.ifft2(spectrum * self.blur(frequency)).real / np.prod(self.pixel_mm)

    def noise(self, count, rng):
        gain = np.sqrt(self.spectrum(self.frequencies) / np.prod(self.pixel_mm))[:, : self.size // 2 + 1]
        values = rng.standard_normal((count, self.size, self.size), np.float32)
        return fft.irfft2(fft.rfft2(values) * gain.astype(np.float32))

    def scan(self, count, rng):
        return self.image().astype(np.float32) + self.noise(count, rng)

    def spectrum(self, frequency):
        return self.texture(frequency) * self.sd**2 * np.prod(self.pixel_mm) / self.texture(self.frequencies).mean()

    def falls_to(self, level):
        frequency = np.linspace(0, 2, 20001)
        return frequency[np.argmax(self.blur(frequency) < level)]

    def d_prime(self, diameter, contrast):
        """Of a non-prewhitening observer: equation for d' in TG-233, integrated over rings."""
        frequency = np.linspace(1e-6, 0.5 / max(self.pixel_mm), 4000)
        seen = contrast * diameter / 2 * special.j1(np.pi * diameter * frequency) / frequency * self.blur(frequency)
        energy, noise = (
            integrate.trapezoid(2 * np.pi * frequency * seen**2 * weight, frequency)
            for weight in (1, self.spectrum(frequency))
        )
        return energy / np.sqrt(noise)
