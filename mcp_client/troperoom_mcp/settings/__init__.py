"""The settings of assistants on this computer: a file of the user, and one of the project."""
