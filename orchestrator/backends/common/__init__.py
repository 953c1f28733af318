"""What every back end is made of."""
