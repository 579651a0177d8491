"""Derivatives at points where the chain rule breaks down."""
