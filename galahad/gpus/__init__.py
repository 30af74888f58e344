"""Which GPUs a process may use, and how it gets to draw. Importing this loads no GL."""
