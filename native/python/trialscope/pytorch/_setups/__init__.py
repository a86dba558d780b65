"""What is particular to each library that people train with."""
