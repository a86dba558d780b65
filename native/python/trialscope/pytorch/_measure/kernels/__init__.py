"""The Triton kernels, and what launches them. Every module here may import Triton.

No program waits for another. They meet only in atomic operations, and in the next kernel on their stream.
"""
