"""Ticks to forecasts to scores to alarms, and the bundle that holds what was learnt."""
