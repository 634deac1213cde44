"""What running a network takes: devices, threads, tiles and weights files."""
