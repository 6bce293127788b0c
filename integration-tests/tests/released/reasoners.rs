//! The reasoners: their files, calls and stored records.
