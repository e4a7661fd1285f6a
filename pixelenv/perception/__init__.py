"""Distances between images that follow how they look."""
