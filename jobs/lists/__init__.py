"""What `recommend` is made of, and the lists that are made on demand."""
