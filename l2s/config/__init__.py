"""From flags and settings to the objects of a run."""
