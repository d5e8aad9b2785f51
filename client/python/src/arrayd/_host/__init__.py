"""Jagged data on the host, to and from Awkward, PyArrow and Python's lists."""
