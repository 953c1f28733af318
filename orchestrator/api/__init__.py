"""`load`, `compile` and `KernelTable`. Import them from `orchestrator` itself."""
