"""Editing in rounds: every slot of the source gets one edit, and a round decides many of them at once."""
