import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="Each case runs in a fork, under resource limits.")
def test_damaged_files_of_every_format_give_a_result_or_a_refusal():
    # Radial scans are left to the full run, since compiling the gridder takes longer than all of these.
    words = [sys.executable, "-m", "benchmarks.mutations", "175", "--no-network", "--only", "^(?!radial)"]
    done = subprocess.run(words, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
    assert done.returncode == 0 and " 0 faults" in done.stdout, done.stdout + done.stderr
