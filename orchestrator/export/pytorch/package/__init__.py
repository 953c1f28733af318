"""The Python side of a package of operators. Each package has a copy of this folder, with the contract inside it.

So these modules import only torch, the contract and each other.
"""
