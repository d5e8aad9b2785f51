"""The cost of a request: latency, rates, transfers, idleness and fairness."""
