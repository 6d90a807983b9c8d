"""One domain adaptation run: data, models, losses, methods and the training loop."""
