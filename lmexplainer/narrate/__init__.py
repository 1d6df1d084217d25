"""Words and pictures, made from an explanation alone. Nothing here runs the model."""
