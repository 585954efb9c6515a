"""Downloads over HTTP and from Dataverse."""
