"""Tokens, their roles, and the queues that they are limited to."""
