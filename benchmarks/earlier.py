"""Calling another checkout's `denoise_mri` in a process of its own."""

import os
import pickle
import subprocess
import sys

JOB = """import pickle, sys, time
import taskdenoise as td
jobs, made = pickle.load(sys.stdin.buffer), []
td.denoise_mri(jobs[0][0][:2, :64, :64])
for image, options in jobs:
    start = time.perf_counter()
    made.append((td.denoise_mri(image, **options), time.perf_counter() - start))
pickle.dump(made, sys.stdout.buffer)"""


def denoised_by(checkout, jobs):
    """Take pairs of an image and options. Return each result with its seconds."""
    environment = {**os.environ, "PYTHONPATH": str(checkout.resolve())}
    words = [sys.executable, "-c", JOB]
    return pickle.loads(subprocess.check_output(words, input=pickle.dumps(jobs), cwd=checkout, env=environment))
