"""Whether a trained model is still right for its data."""
