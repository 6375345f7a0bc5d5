"""One module for each command or group. A command imports its implementation only when it runs."""
