"""The workspace's models: training, comparing and promoting them."""
