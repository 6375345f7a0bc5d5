"""Who may do what in a room, and their cursors."""
