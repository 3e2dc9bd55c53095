"""The app's end of the model process: suggestions, proposed boxes and heat maps."""
