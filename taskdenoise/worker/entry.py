"""Starts the worker. It is run as a file, because the core may not be on the path."""

import io
import os
import sys
import traceback
from pathlib import Path

if __name__ == "__main__":
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # see core/blas.py
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
    from taskdenoise.worker.client import CANNOT_RUN

    assert isinstance(sys.stderr, io.TextIOWrapper)
    sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        from taskdenoise.worker.server import serve

        serve()
    except Exception:
        traceback.print_exc()
        os._exit(CANNOT_RUN)
