"""Sensor readings: how each machine runs, against how it ran before."""
