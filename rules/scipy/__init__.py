"""Rules for SciPy. Each module loads only after the program has imported its library."""
