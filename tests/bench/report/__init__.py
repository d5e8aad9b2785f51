"""Turns the benchmarks' JSON files into the tables and the chart of a Markdown page."""
