"""Derivatives and checkpoints inside typed code."""
