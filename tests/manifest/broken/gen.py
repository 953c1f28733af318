"""The script that these manifests name. It never runs."""
