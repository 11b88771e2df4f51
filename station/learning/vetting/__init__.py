"""The checks that a model passes before it may grade. They run in a process of their own."""
