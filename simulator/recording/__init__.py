"""What engines and limits note of each step, the sums over steps, and the tables made of them."""
