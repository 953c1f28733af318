"""On the path of a program under `orchestrate record`, for its `sitecustomize`."""
