"""Machine types and GPU cards, and what one pool's nodes are made of. Nothing here knows a cloud."""
