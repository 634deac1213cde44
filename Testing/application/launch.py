"""Starting Slicer as a new user would, on a laptop's screen of its own."""

import json
import os
import subprocess
import sysconfig
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SCREEN = (1366, 768)
_START = """import sys, traceback
sys.path += {paths!r}
try:
{code}
except BaseException:
    traceback.print_exc()
    slicer.util.exit(1)
"""


def run_slicer(home, code, *, modules=ROOT, options=()):
    """Run Python code in Slicer, which must end it. `modules` is the checkout to load, or None for a plain Slicer."""
    (home / "Documents" / "SlicerDICOMDatabase").mkdir(parents=True, exist_ok=True)  # or DICOM logs errors
    script = home / "start.py"
    # Last on the path, so that Slicer's own packages win and only pytest and its like come from here.
    paths = [str(ROOT), sysconfig.get_path("purelib")]
    script.write_text(_START.format(paths=paths, code=textwrap.indent(code, "    ")))
    folders = ["--additional-module-paths", modules / "SigmaDenoise", modules / "SNACDL"] if modules else []
    screen = ["xvfb-run", "-a", "-s", f"-screen 0 {SCREEN[0]}x{SCREEN[1]}x24"]
    environment = os.environ | {"HOME": str(home), "XDG_CONFIG_HOME": str(home / ".config"), "PYTHONPATH": ""}
    environment["XDG_RUNTIME_DIR"] = str(home)
    command = [*screen, os.environ["SLICER"], "--no-splash", *options, *folders, "--python-script", script]
    return subprocess.run(command, env=environment, cwd=home, capture_output=True, text=True, timeout=3600)


def run_tests(home, *arguments, modules=ROOT):
    """Run pytest inside Slicer. Return its exit status, its report, and all else that Slicer printed."""
    words = json.dumps([*map(str, arguments)])
    done = run_slicer(home, f"from Testing.application.inside import main\nmain({words})", modules=modules)
    report = home / "report.txt"
    return done.returncode, report.read_text() if report.exists() else "", done.stdout + done.stderr
