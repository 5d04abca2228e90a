"""What only `bench.py` uses."""
