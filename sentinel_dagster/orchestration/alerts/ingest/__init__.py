"""Reads new events, and updates the incidents from them."""
