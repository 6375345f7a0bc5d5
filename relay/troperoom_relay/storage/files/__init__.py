"""Where stories are kept, and who may open them."""
