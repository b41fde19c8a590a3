"""Messages and history files to readings, and readings to ticks."""
