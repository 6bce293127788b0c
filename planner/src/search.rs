//! The search.

use crate::{Infeasible, Plan, Problem};

/// The best plan found that keeps every rule.
pub fn plan(_problem: &Problem) -> Result<Plan, Infeasible> {
    unimplemented!()
}

/// The times and cost of the given routes, if they keep every rule.
pub fn evaluate(_problem: &Problem, _routes: &[Vec<usize>]) -> Result<Plan, Infeasible> {
    unimplemented!()
}
