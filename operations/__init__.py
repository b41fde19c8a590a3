"""Tools for a job that is running: the load test."""
