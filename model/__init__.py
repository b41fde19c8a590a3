"""Forecasting networks: tensors in, tensors out, with the axes [partition, batch, sensor, time]."""
