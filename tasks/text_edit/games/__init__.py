"""The search spaces of text editing, with their losses and references."""
