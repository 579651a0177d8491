"""Compile calls and loops to typed regions as dynamic code reaches them."""
