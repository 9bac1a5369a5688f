"""The dtypes: what each is, and how it is loaded, stored, converted and ordered."""
