"""The process that lives inside the confinement and starts the commands.

They share its network and its view of processes, so one can reach a server that another started. It ends
them all when miniagent's end of the line closes, however miniagent ended. It runs without site-packages,
so these modules import only the standard library and each other.
"""
