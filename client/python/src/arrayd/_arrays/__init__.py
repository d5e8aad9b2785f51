"""The classes that users hold: arrays, jagged arrays and records."""
