"""Statistical disclosure control: the risks in the microdata, and the pass that protects results."""
