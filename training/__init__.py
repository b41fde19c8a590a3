"""History and partitions to a calibrated bundle."""
