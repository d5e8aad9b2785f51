"""The eight ADL benchmark queries, on the daemon and in Awkward Array."""
