"""What an outer build needs: the header, each family's lookup, the lists and the registry."""
