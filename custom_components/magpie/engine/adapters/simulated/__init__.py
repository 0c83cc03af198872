"""Venues that send nothing anywhere: paper fills, and the simulator's invented prices."""
