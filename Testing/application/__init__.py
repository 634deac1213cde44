"""Tests in the real Slicer application. `test_in_slicer` starts it, and pytest then runs inside it."""
