"""Block-scaled and packed formats."""
