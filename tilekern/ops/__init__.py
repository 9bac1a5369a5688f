"""The declarations of the ops, a file for each family. Call them as `tilekern.add` and so on."""
