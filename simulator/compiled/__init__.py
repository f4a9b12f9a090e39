"""What the kernels are built from: decorators, vectors, exp and log, and thread teams."""
