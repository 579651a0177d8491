"""Rewrite a forward derivative to give a whole Jacobian, or its sparsity."""
