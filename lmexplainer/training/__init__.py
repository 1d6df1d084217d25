"""Training: `pipeline.train` prepares the questions, `trainer` fits the network, `record` stores the run."""
