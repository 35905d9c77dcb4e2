"""Work on Ray actors."""

import logging

# Imported in a notebook, Ray would advertise its widgets.
logging.getLogger("ray.widgets.util").setLevel(logging.WARNING)
