"""The one way to a measurement, which Python, the command line and the panels all take."""

import base64
import io
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from PIL import Image

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError, option
from taskdenoise.measurement.detection import Site, direct_d_prime, fourier_d_prime
from taskdenoise.measurement.error import Errors
from taskdenoise.measurement.inserts import Located, measure_edge, outlines
from taskdenoise.measurement.lcd_ct import footprint, trained_d_prime
from taskdenoise.measurement.noise import measure_noise
from taskdenoise.measurement.request import Request
from taskdenoise.measurement.results import InsertResult, Measurement
from taskdenoise.measurement.scans import WHOLE, Window
from taskdenoise.measurement.spectrum import Spectrum

_PICTURE_PIXELS = 256


class Job:
    def __init__(self, request: Request) -> None:
        self.measurement, self._request = Measurement(request.recorded()), request
        self._present, self._absent = request.present, request.without
        self._found: list[Located] = []
        self._spectrum: Spectrum | None = None

    def run(self) -> Measurement:
        for _step in self.steps():
            pass
        return self.measurement

    def steps(self) -> Iterator[None]:
        """Fill in `measurement` a little at a time, so that a window can stay alive."""
        request, notes = self._request, self.measurement.notes
        is_phantom = bool(request.reference is None or request.absent or request.truth is not None or request.inserts)
        if is_phantom:
            for number, (insert, seed, disc) in enumerate(outlines(request, notes), start=1):
                yield
                self._found.append(measure_edge(request, insert, insert.name or f"Insert {number}", seed, disc))
            self.measurement.inserts = [found.result for found in self._found]
        if is_phantom or request.noise_at or request.noise_size:
            yield
            self._spectrum, self.measurement.noise = measure_noise(request, self._found, notes) or (None, None)
        for found in self._found:
            yield
            self._detect(found)
        if self._absent and not self._found:
            self._detect_in_whole_images()
        if request.reference is not None:
            yield from self._compare(request.view(request.reference))
        if self.measurement.inserts or self.measurement.noise:
            self.measurement.picture = self._picture()
        elif not self.measurement.errors:
            raise InputError(" ".join(["Nothing could be measured.", *notes]))

    def _detect(self, found: Located) -> None:
        request, result, lender = self._request, found.result, self._lender(found)
        transfer = lender.transfer if lender else None
        site = Site.of(self._present, found.disc, transfer, [each.disc for each in self._found])
        present = self._present.patches(site.window, found.slices)
        seen = float(site.contrasts(present).mean())
        if not self._absent:
            result.contrast = result.contrast or seen
            return
        absent = self._absent.patches(site.window, request.absent_slices(found.slices, site.window))
        added = seen - float(site.contrasts(absent).mean())
        if found.disc.edge_mm and abs(added) < abs(seen) / 2:
            result.contrast = result.contrast or seen
            result.note = f"No d': it is in the scans without inserts too. {result.note}".strip()
            return
        result.contrast = result.contrast or added
        if request.lcd_ct:
            centre, width = self._footprints[self._found.index(found)]
            others = (w for each, (_, w) in zip(self._found, self._footprints, strict=True) if not each.disc.is_phantom)
            reach_mm = max([width, *others]) * request.pixel_mm[1]
            self._score_as_lcd_ct(result, self._present.window(centre, reach_mm), width)
            return
        contrast = result.true_contrast or result.contrast
        vars(result).update(vars(direct_d_prime(site, present, absent, np.sign(contrast) or 1.0, request.observer)))
        if lender and transfer and self._spectrum and request.observer != "cho":
            value, reach_of = fourier_d_prime(found.disc, contrast, transfer, self._spectrum, request.observer)
            result.fourier_d_prime, result.transfer_from = value, lender.result.name
            if reach_of is not None:
                result.fourier_low, result.fourier_high = value - reach_of, value + reach_of

    @cached_property
    def _footprints(self) -> list[tuple[list[int], int]]:
        return [footprint(each.disc, self._request.pixel_mm[1], self._request.true_slice) for each in self._found]

    def _lender(self, found: Located) -> Located | None:
        """An insert with no transfer function of its own takes that of the one nearest in contrast."""
        contrast = abs(found.result.true_contrast or found.disc.contrast)
        measured = [found] if found.transfer else [each for each in self._found if each.transfer]
        return min(measured, key=lambda each: abs(abs(each.disc.contrast) - contrast), default=None)

    def _detect_in_whole_images(self) -> None:
        if not self._request.lcd_ct:
            raise InputError(
                f"No insert stands out in slice {self._request.middle_slice}, and d' needs to know where they are. "
                f"Point at the centre of each and give its diameter, or give {option('truth')}."
            )
        count, *plane = self._present.shape
        slices = self._request.chosen_slices or range(count)
        at = self._request.index(slices, [(size - 1) / 2 for size in plane])
        self.measurement.inserts = [result := InsertResult("Whole image", at, [slices[0], slices[-1]])]
        self._score_as_lcd_ct(result, WHOLE, min(plane) // 2)

    def _score_as_lcd_ct(self, result: InsertResult, window: Window, diameter_pixels: float) -> None:
        assert self._absent
        slices = range(result.slices[0], result.slices[1] + 1)
        classes = (
            self._present.patches(window, slices),
            self._absent.patches(window, self._request.absent_slices(slices, window)),
        )
        one, other = (each.reshape(-1, *each.shape[2:]) for each in classes)
        vars(result).update(vars(trained_d_prime(one, other, diameter_pixels, self._request.observer)))

    def _picture(self) -> str:
        """Windowed so that the noise of one slice, or the faintest insert, can be seen."""
        found, across = self.measurement, self._request.axis
        first, last = found.inserts[0].slices if found.inserts else found.noise.slices[0] if found.noise else (0, 0)
        image = self._present.mean(WHOLE, range(first, last + 1))
        places = found.noise.squares if found.noise else [each.at for each in found.inserts]
        rows, columns = np.rint(np.delete(places, across, 1)).astype(int).T
        faintest = min((abs(each.contrast) for each in found.inserts if each.contrast), default=0.0)
        reach = max(2 * faintest, 2 * found.noise.sd if found.noise else 0.0) or float(np.ptp(image)) or 1.0
        grey = 128 * (1 + (image - np.median(image[rows, columns])) / reach)
        picture, buffer = Image.fromarray(grey.clip(0, 255).astype(np.uint8)), io.BytesIO()
        picture.thumbnail((_PICTURE_PIXELS, _PICTURE_PIXELS))
        picture.save(buffer, "png")
        return base64.b64encode(buffer.getvalue()).decode()

    def _compare(self, reference: Array) -> Iterator[None]:
        request = self._request
        mask = None if request.mask is None else request.view(request.mask)
        errors = Errors(self._present.volumes, reference, mask, request.unit)
        for index in request.chosen_slices or range(len(reference)):
            yield
            errors.add(index)
        self.measurement.errors = list(errors.regions())
        if not self.measurement.errors:
            self.measurement.notes.append("No error: the mask is empty, or holds only padding.")
