"""Functions that differentiated code calls but does not look into: custom rules and markers."""
