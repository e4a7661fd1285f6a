"""The task, the episode, rewards, the Gymnasium views, and what a policy is."""
