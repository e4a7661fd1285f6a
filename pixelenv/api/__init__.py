"""The functions that `pixelenv` exposes: they turn names into policies, and call the rest."""
