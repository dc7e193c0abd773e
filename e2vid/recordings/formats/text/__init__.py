"""Events stored as text."""
