"""A3C (Mnih et al. 2016), with an advantage for every pixel. Start at `update.py`."""
