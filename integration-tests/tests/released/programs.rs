//! The two programs: flags, services and routes.
