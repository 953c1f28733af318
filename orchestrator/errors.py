"""The kinds of error that a build raises, for programs that tell them apart."""

from .base.errors import ManifestError, MissingToolchainError, OrchestratorError, StepError, UsageError

__all__ = ["ManifestError", "MissingToolchainError", "OrchestratorError", "StepError", "UsageError"]
