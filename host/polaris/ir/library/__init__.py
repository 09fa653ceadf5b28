"""Larger operations, built from the operators. Front ends and `ops` share them."""
