"""The S3 service on the nodes: `server` runs moto, and `objects` stores the objects where every node can read them."""
