"""The built-in tasks: plugins like anyone's."""
