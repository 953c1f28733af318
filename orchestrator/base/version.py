"""The release's number. No step imports it, so a new number alone keeps a team's cache."""

__version__ = "0.1.0"
