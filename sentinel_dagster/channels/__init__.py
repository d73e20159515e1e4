"""Where notifications go. Every step process constructs its channels, so each imports its client when it sends."""
