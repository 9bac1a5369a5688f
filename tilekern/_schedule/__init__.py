"""From a graph to the kernels that each tile passes through. Nothing here knows an extent."""
