"""Flows, and the kernels that move pixels along them."""
