"""The task: actions, the transition, rewards, policies and the Gymnasium views."""
