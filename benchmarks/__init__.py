"""Timings of regress beside its peers. `make bench` runs them all."""
