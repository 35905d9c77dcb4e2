"""The contracts: states, spaces, references, losses, tasks, errors and the registry."""
