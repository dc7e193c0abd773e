"""Where stereo samples come from: a simulator, Middlebury's photos, MVSEC and DSEC."""
