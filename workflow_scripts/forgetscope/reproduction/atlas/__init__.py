"""The atlas: its benchmarks, and the answers that are published from them."""
