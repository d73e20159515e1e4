"""Tables that hold their own past, whose newest periods are judged against the earlier ones in the same table."""
