"""Python's data model on abstract values: attributes, iteration and structure."""
