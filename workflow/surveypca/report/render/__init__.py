"""One renderer per output format. Renderers lay out a document, and add no prose."""
