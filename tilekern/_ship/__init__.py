"""Selections of ops and dtypes: the manifests that state them, and the wheels built from them."""
