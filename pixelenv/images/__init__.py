"""Images on disk and in memory: reading, writing, resizing and degrading."""
