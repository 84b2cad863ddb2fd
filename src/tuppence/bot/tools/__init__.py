"""What the model can do. `built_in.py` lists the tools, and `tool.py` declares and calls them."""
