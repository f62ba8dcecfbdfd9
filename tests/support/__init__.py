"""What the tests and the benchmark share. No test file imports another."""
