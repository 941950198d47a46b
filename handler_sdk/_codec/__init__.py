"""Turns Python types into JSON Schema, and Python values into JSON and back."""
