"""`surveypca init`: infer a study file from a data file."""
