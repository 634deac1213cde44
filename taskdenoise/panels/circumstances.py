"""All that a panel's work depends on. Much of it changes with no event that can be relied on, so it is polled."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from taskdenoise.scene import Node, sequences, views
from taskdenoise.scene.freshness import volumes_read
from taskdenoise.scene.layout_keeper import keep_layout
from taskdenoise.scene.volumes import fingerprint

if TYPE_CHECKING:
    from taskdenoise.panels.denoise_panel import DenoisePanel


@dataclass(frozen=True)
class Circumstances:
    scan: list[object] = field(default_factory=list)
    """Of every volume that Apply would read."""
    frame: list[object] = field(default_factory=list)
    """Of the volumes on screen, which for a sequence are one frame."""
    options: list[object] = field(default_factory=list)
    """Those that need a new preview."""
    is_playing: bool = False
    other_scan: Node | None = None
    """A scan that was loaded since the user last touched a panel. It has the screen until they do."""

    @classmethod
    def of(cls, panel: "DenoisePanel") -> "Circumstances":
        node, source, companions = panel.controls["Input"], panel.outputs.source, panel.companions
        newcomer = keep_layout().newcomer
        return cls(
            [fingerprint(part) for part in volumes_read(source, companions)] if source else [],
            [fingerprint(part) for part in (node, *companions.values()) if part],
            [panel.controls[key] for key in ("Device", *panel.restarting_controls)],
            sequences.is_playing(node),
            newcomer if newcomer and newcomer.GetScene() and not views.belongs_to(newcomer, node) else None,
        )
