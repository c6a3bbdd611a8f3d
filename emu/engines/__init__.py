"""The engines, which turn a Plan into a Recording. base.py is their interface, and registry.py lists them."""
