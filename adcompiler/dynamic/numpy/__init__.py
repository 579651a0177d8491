"""NumPy calls that have no typed form: subclasses, protocols and arrays of objects."""
