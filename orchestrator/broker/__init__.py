"""The process that serves a running build."""
