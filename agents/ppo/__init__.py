"""`train ppo`."""
