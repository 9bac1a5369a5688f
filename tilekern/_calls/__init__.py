"""The way from a call's arguments to its program, and which calls this installation admits."""
