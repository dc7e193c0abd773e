"""Events stored as arrays."""
