//! `bump` and `promote`, against servers that the tests start.
