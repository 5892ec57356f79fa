"""The three structures that miniagent knows: code, commands and test runs. Everything else asks here."""
