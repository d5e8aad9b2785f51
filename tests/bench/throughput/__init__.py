"""The kernel benchmark: large operations against the copy rate."""
