"""The search for a tree tighter than the greedy one. docs/method.md explains it."""
