"""All that knows TileLang: taking a kernel from its function, lowering it, and writing its launcher."""
