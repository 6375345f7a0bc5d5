"""This package ships in two distributions, so it cannot read these from either one's metadata."""

VERSION = "0.1.0"
REQUIRES_PYTHON = ">=3.14"
