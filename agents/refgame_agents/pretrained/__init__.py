"""Models from the Hugging Face Hub, as agents use them."""
