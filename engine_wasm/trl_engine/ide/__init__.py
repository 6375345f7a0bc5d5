"""Editor services: completion, hover, references, rename, and the data for the side panels."""
