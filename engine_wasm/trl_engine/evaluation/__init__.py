"""Rules compiled to indexed joins, and run over a story beat by beat."""
