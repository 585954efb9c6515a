"""The study file's pydantic models and loader, and the per-wave and per-stage settings derived from them."""
