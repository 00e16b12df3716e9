"""The search for a tree with less error than the greedy one. docs/method.md explains it."""
