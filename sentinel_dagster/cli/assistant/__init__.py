"""The tools that `sentinel mcp` serves."""
