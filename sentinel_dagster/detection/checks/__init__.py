"""One module or folder for each check that judges a profile. `records/checks.py` lists them."""
