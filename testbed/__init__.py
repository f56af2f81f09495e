"""Real n8n on loopback and stand-ins for every other service, for the tests, the demo and the benchmarks."""
