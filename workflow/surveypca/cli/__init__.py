"""The `surveypca` command."""
