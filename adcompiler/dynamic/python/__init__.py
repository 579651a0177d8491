"""What Python's operators, built-ins and standard library do with active values."""
