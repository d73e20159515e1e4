"""What is worked out when definitions load: the assets, their policies, the graph and the partitions."""
