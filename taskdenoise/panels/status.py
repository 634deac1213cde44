"""What a panel says about itself: its Apply button, its progress and its status line."""

from typing import TYPE_CHECKING

from slicer.i18n import tr as _

from taskdenoise.denoisers.settings import SMOOTH_COST
from taskdenoise.panels.labels import set_available, set_note, set_progress

if TYPE_CHECKING:
    from taskdenoise.panels.denoise_panel import DenoisePanel


def show_status(panel: "DenoisePanel", is_current: bool) -> None:
    ui, applying = panel.ui, panel.is_applying
    ui.installButton.visible = not panel.is_installed
    ui.applyButton.text = _("Cancel") if applying else _("Apply")
    purpose = _("Stop; nothing is written.") if applying else _("Denoise the whole volume, and keep the result.")
    set_available(ui.applyButton, purpose, panel.obstacle)
    for section in (ui.inputSection, ui.settingsSection, ui.outputSection, ui.advancedSection, ui.allFramesBox):
        section.enabled = not applying
    for key in panel.scan_controls:
        getattr(ui, panel.own_controls[key]).enabled = bool(panel.controls["Input"])
    set_note(ui.lookLabel, SMOOTH_COST if panel.controls["Look"] == "smooth" else "")
    set_progress(ui.progressBar, _share_done(panel, is_current))
    ui.statusLabel.text = panel.message or panel.obstacle or _status(panel, is_current)
    device = panel.live and panel.live.preview.news.get("device")
    ui.deviceLabel.text = device or _("The device is chosen when denoising starts.")


def _share_done(panel: "DenoisePanel", is_current: bool) -> float:
    if panel.outputs.share_of_frames is not None:
        return panel.outputs.share_of_frames
    if is_current and not panel.is_applying:
        return 1.0
    if not panel.live:
        return 0.0
    preview = panel.live.preview
    return float(preview.finished.mean() or preview.news.get("done", 0) / preview.news.get("total", 1) % 1)


def _status(panel: "DenoisePanel", is_current: bool) -> str:
    if panel.is_applying:
        return _("Denoising the whole volume...")
    if (own := panel.controls["Input"]) and (other := panel.noticed.other_scan):
        text = _('"{other}" is on screen. Choose it above to denoise it, or move a control to return to "{own}".')
        return text.format(other=other.GetName(), own=own.GetName())
    if is_current:
        return _("The result and the residual are in the scene.")
    if not panel.live:
        return _("Pause the sequence to preview a frame.") if panel.noticed.is_playing else ""
    if panel.is_joint and not panel.live.preview.news.get("found"):
        return _("Denoising the frames together...")
    if not (device := panel.live.preview.news.get("device")):
        return _("Starting PyTorch...")
    return device if "GPU failed" in device else _("This is a preview. Press Apply to keep it.")
