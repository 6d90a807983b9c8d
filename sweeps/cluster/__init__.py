"""What cluster.yaml needs: setting up an AWS account, and what runs on the nodes."""
