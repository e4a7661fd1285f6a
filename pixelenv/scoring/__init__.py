"""Metrics, and comparing policies by them."""
