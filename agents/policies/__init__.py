"""Trained policies, and the shipped ones."""
