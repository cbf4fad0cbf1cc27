"""What every layer needs: errors, safe writes, the cache, progress and the base of settings."""
