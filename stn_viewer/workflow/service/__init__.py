"""The service that receives, imports and prepares studies with no window."""
