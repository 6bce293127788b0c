//! The fleet file, devices, readings and scenarios.
