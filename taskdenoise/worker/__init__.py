"""The process that holds torch for Slicer's panels, so that the window never waits for it. Needs no Qt."""
