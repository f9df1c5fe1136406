"""An instance's life: start, checkpoint, wait, recover, cancel. Owns the transaction of an item and its instance."""
