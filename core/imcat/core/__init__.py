"""What every part shares: settings, errors, ids, file readers and the store."""
