"""`scnn` and `redcnn`, the networks of the sigma-CNN paper. They see one slice at a time."""

from taskdenoise.core.planes import Planes
from taskdenoise.denoisers.ct import CtDenoiser


class PaperDenoiser(CtDenoiser):
    def reach(self, planes: Planes) -> int:
        return 0
