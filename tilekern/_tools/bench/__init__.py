"""The measurements of `tilekern bench`: tilekern beside its peers, on the same arrays."""
