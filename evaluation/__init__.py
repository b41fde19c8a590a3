"""Backtests, and their figures against labels."""
