"""The services that notifications go to. Every step constructs its channels, so each imports its client on sending."""
