"""Discretize an initial value problem, so that its derivative is a linear map along the steps."""
