"""The story diff: how a change to the text affects errors, tropes and facts."""
