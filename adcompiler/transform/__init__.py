"""Forward and reverse mode, from typed IR to typed IR, so that they compose."""

from adcompiler.transform.packaging import Forward, Reverse, finish, forward, gradient, reverse

__all__ = ["Forward", "Reverse", "finish", "forward", "gradient", "reverse"]
