"""Everything that touches MRML nodes, and nothing that needs Qt."""

from typing import Any

type Node = Any
"""Slicer's classes come without type information."""
