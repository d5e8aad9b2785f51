"""Other libraries doing the same work on the same data."""
