"""Starts the worker. It is run as a file, because the core may not be on the path."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
    from taskdenoise.worker.server import serve

    serve()
