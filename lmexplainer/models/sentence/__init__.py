"""Beyond the paper: a frozen language model that reads retrieved facts as sentences."""
