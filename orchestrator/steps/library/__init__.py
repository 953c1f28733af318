"""The steps that make a target's library, and what goes with it."""
