"""From files to domains: rows with names, labels and ids. Nothing here imports PyTorch."""
