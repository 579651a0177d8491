"""Python objects as the compiler sees them: their parts, their memory, and whose code they are."""
