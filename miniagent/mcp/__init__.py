"""The user's MCP servers, which the model reaches through a command in bash.

    program.py (in the sandbox) --line.py--> servers.py --connection.py--> the server

Only connection.py imports the `mcp` package, which is an extra and slow to load. docs/mcp.md has the rules.
"""
