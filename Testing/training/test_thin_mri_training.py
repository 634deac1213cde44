import numpy as np
import pytest
import torch
from scipy import ndimage

import taskdenoise as td
from taskdenoise.runtime.weight_files import read_model
from taskdenoise.training import loop
from taskdenoise.training.mri_anatomy import Anatomy
from taskdenoise.training.mri_thin import ThinMriTask, _first_passes
from taskdenoise.training.patients import Split


def test_the_network_that_joins_thin_slices_learns_from_them_alone(tmp_path, rng):
    field = ndimage.gaussian_filter(rng.standard_normal((10, 48, 48)), (6, 3, 3))
    values = 1 + 0.3 * np.tanh(3 * field / field.std())
    passes = _first_passes([Anatomy(values, 1.0, "MR")], 4, 0, lambda: None)
    task = ThinMriTask(Split(passes, passes, {}), seed=0, batch=2, device=torch.device("cpu"))
    loop.train(task, loop.Schedule(60, 0, 0.006, 0.002), tmp_path / "a.safetensors", lambda *_: None)
    assert read_model("mri-thin", tmp_path / "a.safetensors").description["validation"]["gain_db"] > 0.2
    with pytest.raises(td.InputError, match="thin slices"):
        _first_passes([Anatomy(values, 5.0, "MR")], 1, 0, lambda: None)
