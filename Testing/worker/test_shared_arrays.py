import sys
import tempfile
import time

import numpy as np
import pytest

from taskdenoise.worker.shared_arrays import SharedArrays, attach


def test_both_ends_see_the_same_arrays_after_the_name_is_gone():
    shared = SharedArrays({"flags": ((3,), bool), "coils": ((2, 5, 7), np.complex64)})
    other = attach(shared.address)
    shared.unlink()
    shared.arrays["coils"][1] = 2j
    assert other["coils"][1].sum() == 70j and not other["coils"][0].any() and not other["flags"].any()


def test_making_a_gigabyte_writes_nothing_to_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("taskdenoise.worker.shared_arrays._IN_MEMORY", str(tmp_path))
    shared = SharedArrays({"input": ((1 << 30,), np.uint8)})
    files = [path.stat() for path in tmp_path.iterdir()]
    written = sum(file.st_size if sys.platform == "win32" else 512 * file.st_blocks for file in files)
    shared.unlink()
    assert written < 1 << 20 and shared.arrays["input"][-1] == 0


def test_arrays_that_were_let_go_cannot_be_mistaken_for_zeros():
    shared = SharedArrays({"input": ((4,), np.float32)})
    address = shared.address
    shared.unlink()
    del shared
    with pytest.raises(FileNotFoundError):
        for _ in range(5):  # the memory goes a second after its last array
            attach(address)
            time.sleep(1.5)
