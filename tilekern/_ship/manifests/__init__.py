"""Manifests: files that select ops and dtypes."""
