"""One file a method that trains stacks. config/methods.py lists them."""
