"""The trainer and run records. It takes prepared examples, and imports nothing that prepares them."""
