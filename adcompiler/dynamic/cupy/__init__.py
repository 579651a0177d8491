"""Dynamic code on the device."""
