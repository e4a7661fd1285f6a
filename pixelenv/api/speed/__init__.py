"""`pixelenv speed`: every feature, timed through the interfaces that users call."""
