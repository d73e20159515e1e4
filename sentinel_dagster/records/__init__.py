"""The values that every other package exchanges, and their stored forms."""
