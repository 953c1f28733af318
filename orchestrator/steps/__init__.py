"""What ninja runs. Standard library only: parts of it run under a target's own interpreter."""
