"""An endpoint that compacts other agents' requests, and translates them if need be. See docs/proxy.md."""
