"""All that the compiler knows of library functions. This package imports nothing of it."""
