"""What a step read, and whether that has changed."""
