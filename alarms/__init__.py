"""The alarm message. Nothing here imports torch."""
