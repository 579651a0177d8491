"""Facts about typed IR: who shares memory, which shapes agree, and what needs a derivative."""
