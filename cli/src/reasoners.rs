//! The reasoners that a fleet file can attach to an agent, each by its key in `[[agent]]`.

use agent_tk_platform_adapters::fleet::Reasoner;

pub(crate) fn all() -> Vec<Reasoner> {
    vec![]
}
