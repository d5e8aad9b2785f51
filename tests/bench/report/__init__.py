"""Turns the benchmarks' JSON files into Markdown tables and charts."""
