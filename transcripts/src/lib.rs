//! The reference run that blastradius reproduce compares with.
