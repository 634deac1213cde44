"""The views of the current layout: real slice views, and plain drawings of plot and table nodes."""

import types

import slicer
import vtk
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QGridLayout, QLabel, QSizePolicy, QTableWidget, QTableWidgetItem, QVBoxLayout, QWidget
from vtkmodules.qt.QVTKRenderWindowInteractor import QVTKRenderWindowInteractor

from Testing.host import qt, widgets


class SliceView(QWidget):
    _offset_chosen = Signal(float)

    def __init__(self, scene, node):
        super().__init__()
        self.canvas, self.caption = QVTKRenderWindowInteractor(self), QLabel()
        self.caption.setSizePolicy(QSizePolicy.Ignored, QSizePolicy.Fixed)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.caption)
        column.addWidget(self.canvas, 1)
        self.window, renderer = self.canvas.GetRenderWindow(), vtk.vtkRenderer()
        self.window.SetMultiSamples(0)
        renderer.GetActiveCamera().ParallelProjectionOn()
        self.window.AddRenderer(renderer)
        self.node, self.logic = node, slicer.vtkMRMLSliceLogic()
        self.logic.SetMRMLApplicationLogic(scene.logic)
        self.logic.SetMRMLScene(scene.scene)
        self.logic.SetSliceNode(node)
        scene.logic.GetSliceLogics().AddItem(self.logic)
        self.mapper, self.actor = vtk.vtkImageMapper(), vtk.vtkActor2D()
        self.mapper.SetColorWindow(255)
        self.mapper.SetColorLevel(127.5)
        self.actor.SetMapper(self.mapper)
        self.actor.GetProperty().SetDisplayLocationToBackground()
        renderer.AddViewProp(self.actor)
        self.managers = slicer.vtkMRMLDisplayableManagerGroup()
        self.managers.Initialize(scene.factory, renderer)
        self.managers.SetMRMLDisplayableNode(node)
        self.style = slicer.vtkMRMLSliceViewInteractorStyle()
        self.style.SetSliceLogic(self.logic)
        self.style.SetDisplayableManagers(self.managers)
        self.window.GetInteractor().SetInteractorStyle(vtk.vtkInteractorStyleUser())
        self.style.SetInteractor(self.window.GetInteractor())
        self.is_stale = True
        # Slicer's offset slider reports its first value through the event queue.
        scene.scene.AddObserver(scene.scene.NodeAboutToBeRemovedEvent, self._on_node_leaving)
        self._selector = widgets.qMRMLNodeComboBox()
        self._offset_slider = widgets.ctkSliderWidget()
        self._offset_chosen.connect(self._set_offset, Qt.QueuedConnection)
        self._offset_chosen.emit(0.0)
        for source, event in ((self.logic, "ModifiedEvent"), (self.managers, "UpdateEvent")):
            source.AddObserver(event, lambda *_: setattr(self, "is_stale", True))

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _on_node_leaving(self, scene, _event, node):
        """The slice bar's selector moves to a neighbour, like any other."""
        composite = self.logic.GetSliceCompositeNode()
        if scene.IsClosing() or node.GetHideFromEditors() or composite.GetBackgroundVolumeID() != node.GetID():
            return
        others = [each for each in scene.GetNodes() if each.IsA("vtkMRMLVolumeNode") and each is not node]
        listed = [each.GetID() for each in others if not each.GetHideFromEditors()]
        self.logic.StartSliceCompositeNodeInteraction(composite.BackgroundVolumeFlag)
        composite.SetBackgroundVolumeID(listed[-1] if listed else None)
        self.logic.EndSliceCompositeNodeInteraction()

    def sliceController(self):
        slider = qt.wrap(self._offset_slider)
        return types.SimpleNamespace(
            viewLabel=lambda: qt.wrap(self.caption),
            sliceOffsetSlider=lambda: slider,
            findChild=lambda _kind, _name: qt.wrap(self._selector),
        )

    def _set_offset(self, offset):
        self.logic.StartSliceOffsetInteraction()
        self.logic.SetSliceOffset(offset)
        self.logic.EndSliceOffsetInteraction()

    def resizeEvent(self, event):
        self.layout().activate()
        self.fit()

    def fit(self):
        size = (self.canvas.width(), self.canvas.height())
        if tuple(self.node.GetDimensions()[:2]) != size:
            self.logic.ResizeSliceNode(*size)

    def draw(self):
        self.fit()
        if self.is_stale:
            port, volume = self.logic.GetImageDataConnection(), self.logic.GetBackgroundLayer().GetVolumeNode()
            port = port if volume and volume.GetImageData() else None
            self.mapper.SetInputConnection(port)
            self.actor.SetVisibility(port is not None)
            self.caption.setText(f"{self.node.GetLayoutLabel()}: {volume.GetName() if volume else 'None'}")
            self.window.Render()
            self.is_stale = False


class _NodeDrawing:
    """Redrawn when the node that its view node shows has changed."""

    drawn = None

    def has_changed(self, shown):
        state, before = (shown, shown and shown.GetMTime()), self.drawn
        self.drawn = state
        return state != before


class PlotView(_NodeDrawing, QWidget):
    def __init__(self, scene, node):
        QWidget.__init__(self)
        self.node, self.canvas = node, FigureCanvasQTAgg(Figure(layout="constrained"))
        self.axes = self.canvas.figure.subplots()
        self._chart = vtk.vtkChartXY()
        QVBoxLayout(self).addWidget(self.canvas)

    def plotView(self):
        return types.SimpleNamespace(chart=lambda: self._chart)

    def draw(self):
        if not self.has_changed(chart := self.node.GetPlotChartNode()):
            return
        self.axes.clear()
        for k in range(chart.GetNumberOfPlotSeriesNodes() if chart else 0):
            series = chart.GetNthPlotSeriesNode(k)
            names = (series.GetXColumnName(), series.GetYColumnName())
            points = [slicer.util.arrayFromTableColumn(series.GetTableNode(), name).copy() for name in names]
            assert len(points[0]) > 1, "Slicer would log a warning"
            style = {series.LineStyleDash: "--", series.LineStyleNone: "x"}.get(series.GetLineStyle(), "-")
            self.axes.plot(*points, style, color=series.GetColor(), label=series.GetName())
            self.axes.set(title=chart.GetTitle(), xlabel=chart.GetXAxisTitle(), ylabel=chart.GetYAxisTitle())
            self.axes.legend(fontsize="small")
        self.canvas.draw_idle()


class TableView(_NodeDrawing, QTableWidget):
    def __init__(self, scene, node):
        QTableWidget.__init__(self)
        self.tableView = lambda: self
        self.node = node

    def draw(self):
        if not self.has_changed(table := self.node.GetTableNode()):
            return
        rows, columns = (table.GetNumberOfRows(), table.GetNumberOfColumns()) if table else (0, 0)
        self.setRowCount(rows)
        self.setColumnCount(columns)
        self.setHorizontalHeaderLabels([table.GetColumnName(k) for k in range(columns)])
        for row in range(rows):
            for column in range(columns):
                self.setItem(row, column, QTableWidgetItem(table.GetCellText(row, column)))
        self.resizeColumnsToContents()


class Views(QWidget):
    """Follows the layout node, as qMRMLLayoutManager does."""

    _KINDS = {"vtkMRMLSliceNode": SliceView, "vtkMRMLPlotViewNode": PlotView, "vtkMRMLTableViewNode": TableView}  # noqa: RUF012

    def __init__(self, scene):
        super().__init__()
        self.scene, self.grid, self.by_node, self.shown = scene, QGridLayout(self), {}, []
        self.grid.setContentsMargins(0, 0, 0, 0)
        scene.layout_logic.GetLayoutNode().AddObserver("ModifiedEvent", self._arrange, -1.0)
        scene.scene.AddObserver(scene.scene.EndBatchProcessEvent, self._arrange, -1.0)
        self.turn = 0
        self.timer = QTimer(self, interval=5, timeout=self.draw)
        self.timer.start()

    def slice_view(self, name):
        return next(view for node, view in self.by_node.items() if node.GetLayoutName() == name)

    def draw(self):
        """One view a turn, since each of Slicer's views renders from a timer of its own."""
        self.turn += 1
        if self.shown:
            self.shown[self.turn % len(self.shown)].draw()

    def draw_all(self):
        for view in self.shown:
            view.draw()

    def _arrange(self, *_):
        if self.scene.scene.IsBatchProcessing():
            return
        nodes = [node for node in self.scene.layout_logic.GetViewNodes() if node.GetClassName() in self._KINDS]
        for node in (node for node in nodes if node not in self.by_node):
            self.by_node[node] = self._KINDS[node.GetClassName()](self.scene, node)
        maximised = self.scene.layout_logic.GetLayoutNode().GetNumberOfMaximizedViewNodes()
        if maximised:  # it stays so, whatever the layout
            nodes = [self.scene.layout_logic.GetLayoutNode().GetMaximizedViewNode(0)]
        wanted = [self.by_node[node] for node in nodes]
        if wanted == self.shown:
            return
        for view in self.shown:
            self.grid.removeWidget(view)
            view.hide()
        self.shown = wanted
        for row, is_slices in enumerate((True, False)):
            views = [view for view in wanted if isinstance(view, SliceView) == is_slices]
            self.grid.setRowStretch(row, bool(views))
            for k, view in enumerate(views):
                self.grid.addWidget(view, row, k * 6 // len(views), 1, 6 // len(views))
                view.show()
        for column in range(6):
            self.grid.setColumnStretch(column, 1)
