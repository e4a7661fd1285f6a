"""YAML presets for `pixelenv train --config NAME`."""
