"""The scan and its geometry, errors, limits and provenance. Nothing here needs torch."""
