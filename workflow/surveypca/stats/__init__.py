"""Statistical functions on arrays, with no file I/O, configuration or plotting."""
