"""Decides in what order a graph's work is done, and where each tensor lies meanwhile.

`layout` turns nodes into *steps*, which read and write *buffers*. `search` groups the steps into *stages*:
one step alone, or a `cascade` of several that take turns, band by band. It weighs them by `costs`.
"""
