"""What was measured, in the form that scenes and files store."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from taskdenoise import __version__
from taskdenoise.core.errors import InputError

FORMAT_VERSION = 1
_LEAST_DISAGREEMENT = 0.1


@dataclass
class InsertResult:
    """What was measured of one insert. What could not be is None, and `note` says why.

    Attributes:
        name: As given, or "Insert 1" and so on.
        at: Its centre as an array index (z, y, x).
        slices: The first and the last that were used.
        diameter_mm: As given, or fitted.
        contrast: As measured in the images.
        true_contrast: As given, or read from the truth.
        total_cnr: Its contrast over the noise of the mean of its images.
        f50: The frequency at which its transfer function falls to a half, in cycles a mm.
        f50_low: The lower end of the 95% interval of f50.
        f50_high: Its upper end.
        f10: Likewise, to a tenth.
        frequencies: Those of `transfer`.
        transfer: The task transfer function.
        d_prime: Measured directly, from the images with and without it.
        low: The lower end of the 95% interval of d'.
        high: Its upper end.
        auc: How often an image with the insert scored higher than one without.
        fourier_d_prime: From a transfer function and the noise spectrum, which assumes a linear system.
        fourier_low: The lower end of its 95% interval, which allows for the spectrum's error.
        fourier_high: Its upper end.
        transfer_from: The insert whose transfer function that took.
        note: What the reader should know.
    """

    name: str
    at: list[float]
    slices: list[int]
    diameter_mm: float | None = None
    contrast: float | None = None
    true_contrast: float | None = None
    total_cnr: float | None = None
    f50: float | None = None
    f50_low: float | None = None
    f50_high: float | None = None
    f10: float | None = None
    frequencies: list[float] = field(default_factory=list, repr=False)
    transfer: list[float] = field(default_factory=list, repr=False)
    d_prime: float | None = None
    low: float | None = None
    high: float | None = None
    auc: float | None = None
    fourier_d_prime: float | None = None
    fourier_low: float | None = None
    fourier_high: float | None = None
    transfer_from: str = ""
    note: str = ""

    @property
    def fourier_disagrees(self) -> bool:
        """Whether the Fourier d' and the direct one differ by over 10%, and by more than their intervals allow."""
        if self.fourier_d_prime is None or self.d_prime is None or self.low is None or self.high is None:
            return False
        by_chance = math.hypot((self.high - self.low) / 2, ((self.fourier_high or 0) - (self.fourier_low or 0)) / 2)
        return abs(self.fourier_d_prime - self.d_prime) > max(by_chance, _LEAST_DISAGREEMENT * abs(self.d_prime))


@dataclass
class NoiseResult:
    """The noise in uniform squares. Frequencies are in cycles a mm, and spectra in the unit squared times mm².

    Attributes:
        mean: The mean value in the squares.
        sd: The standard deviation of the noise.
        integral: That of the spectrum over the plane, which is the variance.
        peak_frequency: Where the radial spectrum is highest.
        mean_frequency: Its mean frequency.
        slice_correlation: Of the noise in neighbouring slices.
        size: The side of a square in pixels.
        images: How many images of a square were averaged.
        squares: The centre of each as an array index (z, y, x).
        slices: The first and the last that were used of each.
        frequencies: Those of the next two.
        spectrum: The radial noise power spectrum.
        corrected_spectrum: The same without the bias of the method at the lowest frequencies. The Fourier d' takes it.
        spectrum_2d: [y, x], with frequency 0 at index `size // 2`.
    """

    mean: float
    sd: float
    integral: float
    peak_frequency: float
    mean_frequency: float
    slice_correlation: float
    size: int
    images: int
    squares: list[list[float]] = field(repr=False)
    slices: list[list[int]] = field(repr=False)
    frequencies: list[float] = field(repr=False)
    spectrum: list[float] = field(repr=False)
    corrected_spectrum: list[float] = field(repr=False)
    spectrum_2d: list[list[float]] = field(repr=False)


@dataclass
class RegionError:
    """The images less the reference, in one region.

    Attributes:
        region: "All", or in CT a kind of tissue.
        voxels: How many it has.
        bias: The mean difference.
        rmse: The root of the mean squared difference.
        mae: The mean absolute difference.
        noise: With repeated scans, the part of `rmse` that varies between them.
        systematic: The part that does not. The two add in squares.
    """

    region: str
    voxels: int
    bias: float
    rmse: float
    mae: float
    noise: float | None
    systematic: float | None


class Number(NamedTuple):
    """One row of the CSV."""

    item: str
    quantity: str
    value: float
    low: float | None = None
    high: float | None = None
    unit: str = ""
    frequency_per_mm: float | None = None


@dataclass
class Measurement:
    """What `measure` found. Printing it gives a summary, and `save(path)` writes a .csv, .json, .html or .png file.

    Attributes:
        settings: The spacing, unit, observer and numbers of scans.
        inserts: An `InsertResult` for each insert.
        noise: A `NoiseResult`, or None.
        errors: A `RegionError` for each region, if there was a reference.
        notes: What was not measured, and why.
        picture: A small PNG of the phantom in Base64, for the figure.
        version: That of TaskDenoise.
    """

    settings: dict[str, Any]
    inserts: list[InsertResult] = field(default_factory=list)
    noise: NoiseResult | None = None
    errors: list[RegionError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    picture: str = field(default="", repr=False)
    version: str = __version__

    def __str__(self) -> str:
        from taskdenoise.measurement.summary import as_text

        return as_text(self)

    @property
    def nyquist(self) -> float:
        """The highest frequency that the slices' pixels hold, in cycles a mm."""
        return float(1 / (sum(self.settings["spacing_mm"]) - self.settings["spacing_mm"][self.settings["axis"]]))

    def save(self, path: Path | str) -> None:
        from taskdenoise.measurement.export import kind_of, write_measurement

        write_measurement(self, {kind_of(Path(path)): Path(path)})

    def numbers(self) -> Iterator[Number]:
        """Yield every figure, and then the curves."""
        unit, per_mm, noise = self.settings["unit"] or "value", "1/mm", self.noise
        for each in self.inserts:
            figures: list[tuple[str, float | None, str]] = [
                *((axis, place, "voxel") for axis, place in zip("xyz", each.at[::-1], strict=True)),
                ("first_slice", each.slices[0], "voxel"),
                ("last_slice", each.slices[1], "voxel"),
                ("diameter", each.diameter_mm, "mm"),
                *((name, getattr(each, name), unit) for name in ("contrast", "true_contrast")),
                *((name, getattr(each, name), per_mm) for name in ("f50", "f10")),
                *((name, getattr(each, name), "") for name in ("total_cnr", "d_prime", "auc", "fourier_d_prime")),
                ("fourier_disagrees", None if each.fourier_d_prime is None else int(each.fourier_disagrees), ""),
            ]
            intervals = {"f50": (each.f50_low, each.f50_high), "d_prime": (each.low, each.high)}
            intervals["fourier_d_prime"] = (each.fourier_low, each.fourier_high)
            for name, value, shown in figures:
                if value is not None:
                    yield Number(each.name, name, value, *intervals.get(name, (None, None)), shown)
        if noise:
            units = {"mean": unit, "sd": unit, "integral": f"{unit}^2", "peak_frequency": per_mm}
            units |= {"mean_frequency": per_mm, "slice_correlation": "", "size": "pixels", "images": ""}
            yield from (Number("Noise", name, getattr(noise, name), unit=shown) for name, shown in units.items())
        for error in self.errors:
            for name, value in vars(error).items():
                if name != "region" and value is not None:
                    yield Number(error.region, name, value, unit="" if name == "voxels" else unit)
        curves = [(each.name, "transfer", "", each.frequencies, each.transfer) for each in self.inserts]
        for name in ("spectrum", "corrected_spectrum") if noise else ():
            curves.append(("Noise", name, f"{unit}^2 mm^2", noise.frequencies if noise else [], getattr(noise, name)))
        for item, name, shown, frequencies, values in curves:
            for frequency, value in zip(frequencies, values, strict=True):
                yield Number(item, name, value, unit=shown, frequency_per_mm=frequency)

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT_VERSION, "version": self.version} | asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Measurement":
        stored = json.loads(text)
        if (found := stored.pop("format")) != FORMAT_VERSION:
            raise InputError(f"These measurements have format {found}. Update TaskDenoise to open them.")
        stored["inserts"] = [InsertResult(**each) for each in stored["inserts"]]
        stored["errors"] = [RegionError(**each) for each in stored["errors"]]
        return cls(**stored | {"noise": stored["noise"] and NoiseResult(**stored["noise"])})
