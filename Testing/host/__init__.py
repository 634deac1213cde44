"""A host for the shipped modules: real MRML and slice views from slicer-core, and thin stand-ins for the rest.

A stand-in has only members that the real class has in Slicer 5.12 or CTK. Its own start with an underscore.
"""
