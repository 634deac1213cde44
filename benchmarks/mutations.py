"""Damage small valid files of every format, and check that each gives a result or a refusal, quickly. POSIX only.

python -m benchmarks.mutations [COUNT] [--first N] [--only NAME] [--no-network]

Each case is seeded by its number, and runs the whole command in a process of its own.
"""

import argparse
import os
import re
import resource
import shutil
import signal
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

import numpy as np

from taskdenoise import pipeline
from taskdenoise.cli import ct_files, mri_files
from taskdenoise.cli.outputs import Outputs
from taskdenoise.core.errors import InputError
from taskdenoise.denoisers.settings import CtSettings, MriSettings
from taskdenoise.io.raw import ArrayHints
from taskdenoise.io.reading import read_frames
from taskdenoise.mri.checks import check_finite
from Testing.io.specimens import write_all

MOST_SECONDS, MOST_BYTES = 2, 10**9
WORDS = [b"0", b"-1", b"2000000000", b"65535", b"1e30", b"nan", b"1,5", b"", b"x", b"99999999999999999999", b"1e-30"]
PATTERNS = [b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\0\0\xc0\x7f", b"\xff\x7f", b"\0\x80"]


def mutated(data, rng):
    """Half of the changes fall in the first 1,500 bytes, where most headers are."""
    data = bytearray(data)

    def place():
        return int(rng.integers(min(len(data), 1500) if rng.random() < 0.5 else len(data)))

    kind, numbers = rng.integers(8), list(re.finditer(rb"-?\d[\d.]*", bytes(data[:3000])))
    if kind == 0:
        del data[place() :]
    elif kind == 1:
        data[(at := place()) : at + int(rng.integers(4))] = rng.bytes(int(rng.integers(4)))
    elif kind == 2 and numbers:
        found, word = numbers[rng.integers(len(numbers))], WORDS[rng.integers(len(WORDS))]
        data[found.start() : found.end()] = word if rng.random() < 0.5 else word.ljust(len(found[0]))[: len(found[0])]
    elif kind == 3:
        at, pattern = place() // 2 * 2, PATTERNS[rng.integers(len(PATTERNS))]
        data[at : at + len(pattern)] = pattern
    else:
        for _ in range(rng.integers(1, 6)):
            data[place()] ^= int(rng.integers(1, 256))
    return bytes(data)


def run(name, kind, path, axes, out):
    if kind == "ct":
        ct_files.denoise_file(path, Outputs(out), CtSettings())
    else:
        hints = ArrayHints(axes, variable="images" if name == "struct.mat" else None)
        mri_files.denoise_file(path, Outputs(out), MriSettings(), hints=hints)


def is_sound(output):
    try:
        return all(np.isfinite(frame.voxels).all() for frame in read_frames(output))
    except InputError:
        return False


def in_child(*job):
    """Return the outcome, and the seconds of processor time and bytes of memory that it took."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        resource.setrlimit(resource.RLIMIT_CPU, (2 * MOST_SECONDS,) * 2)
        resource.setrlimit(resource.RLIMIT_DATA, (2 * MOST_BYTES,) * 2)
        signal.alarm(600)
        try:
            run(*job)
            outcome = "result" if is_sound(job[-1]) else "an output that is not finite, or cannot be read"
        except InputError:
            outcome = "refusal"
        except BaseException as error:
            place = [
                step for step in traceback.extract_tb(error.__traceback__) if "site-packages" not in step.filename
            ][-1]
            outcome = f"{error!r:.200} at {Path(place.filename).name}:{place.lineno}"
        os.write(writer, outcome.encode(errors="replace"))
        os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as said:
        _, status, usage = os.wait4(child, 0)
        outcome = signal.Signals(os.WTERMSIG(status)).name if os.WIFSIGNALED(status) else said.read() or "exit"
    return outcome, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def unchanged(series, settings, progress, **_):
    """Stands in for the network, so that only reading, checking and writing run."""
    volumes = [scan.planes.restore(scan.slices[0] if scan.has_coils else scan.slices) for scan in series]
    for scan in series:  # as each denoiser does, slice by slice
        check_finite(scan.slices, scan.name)
    summary = {"has_phase": False, "noise_level": 1, "snr": 1}
    frames = [pipeline.Frame(volume, np.abs(volume).astype(np.float32), summary) for volume in volumes]
    return pipeline.Denoised(frames, settings.provenance(""), "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=5000)
    parser.add_argument("--first", type=int, default=0, help="The first case's number.")
    parser.add_argument("--only", default="", help="A pattern for the specimens' names.")
    parser.add_argument("--no-network", action="store_true", help="Read, check and write, but do not denoise.")
    arguments = parser.parse_args()
    if arguments.no_network:
        pipeline.denoise = unchanged
    else:
        import torch

        torch.set_num_threads(1)  # a thread pool does not survive a fork
    counts, longest, largest = Counter(), 0.0, 0
    with tempfile.TemporaryDirectory() as scratch:
        specimens = [one for one in write_all(Path(scratch, "in")) if re.search(arguments.only, one[0])]
        outputs = Path(scratch, "out")
        for name, *job in specimens:  # which shows that they are valid, and loads all that they need
            run(name, *job, outputs / f"{name}.nrrd")
        for number in range(arguments.first, arguments.first + arguments.count):
            rng, (name, kind, path, axes) = np.random.default_rng(number), specimens[number % len(specimens)]
            files = sorted(Path(scratch, "in", name).iterdir())
            whole = (victim := files[rng.integers(len(files))]).read_bytes()
            victim.write_bytes(mutated(whole, rng))
            shutil.rmtree(outputs, ignore_errors=True)
            suffix = ["", "", ".nrrd", ".nii", ".mha"][rng.integers(0 if kind == "ct" else 2, 5)]
            outcome, seconds, size = in_child(name, kind, path, axes, outputs / f"out{suffix}")
            victim.write_bytes(whole)
            if outcome not in ("result", "refusal") or seconds > MOST_SECONDS or size > MOST_BYTES:
                print(f"Case {number}, {name}: {outcome}, {seconds:.1f} s, {size / 1e6:.0f} MB", flush=True)
                outcome = "fault"
            counts[outcome] += 1
            longest, largest = max(longest, seconds), max(largest, size)
    tally = ", ".join(f"{counts[kind]} {kind}s" for kind in ("result", "refusal", "fault"))
    print(f"{len(specimens)} specimens: {tally}; at most {longest:.2f} s and {largest / 1e6:.0f} MB")
    sys.exit(bool(counts["fault"]))


if __name__ == "__main__":
    main()
