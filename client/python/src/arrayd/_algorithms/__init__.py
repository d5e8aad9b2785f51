"""Algorithms that take several of the daemon's operations, such as grouping and scattering."""
