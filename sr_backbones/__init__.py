"""Super-resolution networks and their weights. Each maps NCHW RGB in [0, 1] to RGB."""
