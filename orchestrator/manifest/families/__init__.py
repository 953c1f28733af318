"""A family's variants: where their rows come from, and what each is called and given."""
