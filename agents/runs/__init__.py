"""Runs: their settings, folders, logs and checkpoints."""
