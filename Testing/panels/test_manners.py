"""What a panel leaves behind, and how it behaves among Slicer's other parts."""

import time
from pathlib import Path

import pytest
import slicer

from taskdenoise.worker.client import shared_worker
from Testing.panels.steps import add_scan, add_sequence, apply, preview, shown
from Testing.phantoms import body


@pytest.mark.parametrize("is_finished", [True, False])
def test_playing_a_sequence_starts_no_previews(is_finished, user, panel, monkeypatch):
    sequence, browser = add_sequence([body(1, seed=k) for k in range(3)], "beat")
    (apply if is_finished else preview)(user, panel, browser.GetProxyNode(sequence))
    started, start = [], shared_worker.start
    monkeypatch.setattr(shared_worker, "start", lambda *job: started.append(job) or start(*job))
    browser.SetPlaybackActive(not is_finished)
    for _ in range(5):
        browser.SelectNextItem()
        user.wait(0.12)
    assert not started
    browser.SetPlaybackActive(False)
    if is_finished:
        assert shown("Result").GetName().startswith("beat denoised")
    else:
        preview(user, panel)


def test_a_playing_sequence_does_not_stop_apply(user, panel):
    sequence, browser = add_sequence([body(1, seed=k) for k in range(4)], "beat")
    panel.ui.inputSelector.setCurrentNode(browser.GetProxyNode(sequence))
    panel.ui.applyButton.click()
    user.wait_until(lambda: browser.SelectNextItem() >= 0 and panel.ui.applyButton.text == "Apply")
    assert "in the scene" in panel.ui.statusLabel.text


def test_closing_the_scene_lets_go_of_the_previews_memory(user, panel):
    preview(user, panel, add_scan("A"))
    name = Path(panel.live.preview._shared.address["path"]).name
    assert name in Path("/proc/self/maps").read_text()
    slicer.mrmlScene.Clear()
    deadline = time.monotonic() + 5
    while name in Path("/proc/self/maps").read_text():
        assert time.monotonic() < deadline
        user.wait(0.1)
        time.sleep(0.1)


def test_the_samples_are_listed_in_sample_data(host):
    sources = {source.sampleName: source for source in slicer.modules.sampleDataSources["TaskDenoise"]}
    assert sorted(sources) == ["Low-dose head", "Low-field abdomen"]
    for name, source in sources.items():
        source.customDownloader(source)
        assert shown("Red").GetName() == name and Path(source.thumbnailFileName).is_file()


def test_a_refusal_names_the_panels_control_and_no_flag(user, panel):
    panel.ui.inputSelector.setCurrentNode(slicer.util.addVolumeFromArray(body().clip(0, 255)))
    message = panel.ui.statusLabel.text
    assert panel.ui.assumeHuBox.text in message and "--" not in message and "assume_hu" not in message
