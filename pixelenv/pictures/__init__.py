"""Pictures and pages of what agents and networks do."""
