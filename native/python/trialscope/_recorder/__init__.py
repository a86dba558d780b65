"""What `watch` and smdebug's hooks both record through. It knows of neither, and of no framework."""
