"""`train backbone`: supervised training of one network."""
