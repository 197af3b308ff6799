//! What the SQLite servers share.
