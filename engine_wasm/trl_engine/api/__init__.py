"""The public interface: the workspace, the table of methods and the JSON bridge."""
