//! Fetches other repositories into the user's cache folder.
