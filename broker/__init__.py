"""Kafka client settings, topics, and a local broker to start and stop."""
