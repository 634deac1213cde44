"""Everything that touches MRML nodes, and nothing that needs Qt."""

from typing import Any, TypeAlias

Node: TypeAlias = Any
"""Slicer's classes come without type information."""
