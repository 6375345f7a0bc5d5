"""Providers that answer engine calls. The relay process itself never analyses a story."""
