"""A source for each format. Each is imported, with its library, only when it is needed."""
