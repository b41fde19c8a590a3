"""A simulated plant with faults, and sending readings to Kafka."""
