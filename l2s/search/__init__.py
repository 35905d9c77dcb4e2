"""Roll-in, mixtures and roll-out costs."""
