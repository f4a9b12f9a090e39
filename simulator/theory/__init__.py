"""The deterministic limits, and what can be predicted from them."""
