"""What a fitted tree is, how it routes rows and how it is saved. Imports nothing of ours."""
