"""Work on Ray actors."""
