"""What steps do for Ascend alone."""
