"""What ninja runs. It starts often, so it uses the standard library alone."""
