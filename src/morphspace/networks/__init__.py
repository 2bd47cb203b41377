"""Regularization networks (memo, section 5.1)."""
