"""Open the test host as a window: python -m Testing.host [VOLUME_FILE_OR_DICOM_FOLDER ...]"""

import sys
import tempfile
from pathlib import Path

from Testing.host.application import Host

with tempfile.TemporaryDirectory() as folder:
    host = Host(Path(folder))
    for argument in sys.argv[1:]:
        host.scene.load(Path(argument))
    host.select("SigmaDenoise")
    host.application.exec()
    host.close()
