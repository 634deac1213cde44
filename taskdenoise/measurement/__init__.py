"""Measuring images that the user supplies: d', noise spectrum, resolution and error. Needs no torch."""
