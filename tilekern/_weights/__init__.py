"""Opens checkpoints: from files to tensors, and from a layer's tensors to one weight."""
