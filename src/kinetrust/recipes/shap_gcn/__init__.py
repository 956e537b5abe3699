"""The ShapGCN study."""
