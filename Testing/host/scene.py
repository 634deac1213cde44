"""A real MRML scene with the logics that the application gives it."""

import slicer
import vtk

_SINGLE_FILE = 4


class Scene:
    def __init__(self, cache_folder):
        scene = self.scene = slicer.mrmlScene = slicer.vtkMRMLScene()
        crosshair = slicer.vtkMRMLCrosshairNode()
        crosshair.SetCrosshairName("default")
        scene.AddNode(crosshair)
        logic = self.logic = slicer.vtkSlicerApplicationLogic()
        logic.SetMRMLScene(scene)
        logic.SetSliceLogics(vtk.vtkCollection())
        logic.SetViewLogics(vtk.vtkCollection())
        logic.GetColorLogic().SetMRMLScene(scene)
        logic.GetColorLogic().AddDefaultColorNodes()
        logic.SetModuleLogic("Colors", logic.GetColorLogic())
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene, True)
        self._files, self._cache = slicer.vtkDataIOManager(), slicer.vtkCacheManager()
        self._cache.SetRemoteCacheDirectory(str(cache_folder))  # where a .mrb file is unpacked
        self._files.SetCacheManager(self._cache)
        scene.SetDataIOManager(self._files)
        scene.SetCacheManager(self._cache)
        self.logics = {
            name: getattr(slicer, f"vtkSlicer{name}Logic")()
            for name in ("Volumes", "Markups", "Tables", "Plots", "Sequences")
        }
        for name, module_logic in self.logics.items():
            module_logic.SetMRMLApplicationLogic(logic)
            logic.SetModuleLogic(name, module_logic)
            module_logic.SetMRMLScene(scene)
        self.layout_logic = slicer.vtkMRMLLayoutLogic()
        self.layout_logic.SetMRMLScene(scene)
        self.factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
        self.factory.SetMRMLApplicationLogic(logic)
        for name in ("Crosshair", "Markups"):
            self.factory.RegisterDisplayableManager(f"vtkMRML{name}DisplayableManager")

    def load(self, path):
        """Load a volume file, or a folder of one DICOM series, with Slicer's own reader."""
        from taskdenoise.io.dicom_series import stacks_in
        from taskdenoise.io.folders import files_below

        files = vtk.vtkStringArray()
        if path.is_dir():  # the DICOM module would sort them
            for item in stacks_in(files_below(path))[0].slices:
                files.InsertNextValue(str(item.frame.path))
        first = files.GetValue(0) if path.is_dir() else str(path)
        node = self.logics["Volumes"].AddArchetypeVolume(first, path.stem, 0 if path.is_dir() else _SINGLE_FILE, files)
        self.logic.GetSelectionNode().SetActiveVolumeID(node.GetID())
        self.logic.PropagateVolumeSelection()
        return node
