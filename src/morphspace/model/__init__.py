"""Examples placed in a pose space and linked by flows."""
