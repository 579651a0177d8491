"""Abstract values, the heap that holds them, control flow, and the guards on inputs."""
