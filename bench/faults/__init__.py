"""Faults under load, on loopback. The tests run short forms of these."""
