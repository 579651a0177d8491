"""Ways in which a derivative could vanish with no error, and the check for each."""
