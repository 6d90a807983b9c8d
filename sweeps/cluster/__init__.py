"""What cluster.yaml runs on the nodes of an AWS cluster."""
