"""The private socket for assistants on this computer."""
