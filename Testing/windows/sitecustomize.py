"""Makes Wine's clock tick as coarsely as that of Windows. Dask waits for two equal readings, and would never start."""

import time

_fine = time.time
time.time = lambda: int(_fine() * 64) / 64
