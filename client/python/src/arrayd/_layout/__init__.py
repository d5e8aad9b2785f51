"""Nested types as trees of flat arrays on the daemon, and the algorithms on those trees."""
