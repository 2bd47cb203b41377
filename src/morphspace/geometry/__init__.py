"""Transforms of points in the plane."""
