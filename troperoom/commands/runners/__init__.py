"""The implementations of the commands. These modules import the engine or the relay."""
