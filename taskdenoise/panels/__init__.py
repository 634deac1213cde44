"""The Qt side of both modules, written for PythonQt."""
