"""Encoders: from a sequence of tokens to a vector for each, in context."""
