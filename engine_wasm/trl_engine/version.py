VERSION = "0.1.0"

# The release of the reference engine whose documented language we implement.
# A corpus's `engine_min` is compared with this, not with VERSION.
LANGUAGE_LEVEL = "0.12.0"
