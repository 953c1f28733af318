"""What can be done with a workspace: build, explain, install, verify."""
