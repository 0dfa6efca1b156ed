"""The built-in trainers. They run on a node, under the stack's Python (3.8 or later), without windthrow."""
