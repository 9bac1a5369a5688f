"""The `tilekern` command."""
