"""From labelled bursts to a trained model, and how good it is."""
