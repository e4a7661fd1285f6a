"""What an action is, the registry, and the built-in ones."""
