"""All that learns: policy networks, A3C, PPO, backbone training, and their runs."""
