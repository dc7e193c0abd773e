"""IED²S: disparity from two event cameras, taught by a network that sees images."""
