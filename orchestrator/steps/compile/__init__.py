"""The steps that turn a variant's source into an object."""
