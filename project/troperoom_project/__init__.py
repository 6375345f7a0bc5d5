"""Stories' files without a server: corpus loading, text and safe file access."""
