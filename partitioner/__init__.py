"""Groups of sensors that move together, and their file."""
