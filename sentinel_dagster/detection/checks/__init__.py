"""One module or folder for each check that judges a profile. `records/settings/checks.py` lists them."""
