"""The loop templates, and the variants that each is compiled into."""
