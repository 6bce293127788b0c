//! The reasoners that a fleet file can attach to an agent, each by its key in `[[agent]]`.

use agent_tk_platform_adapters::Reasoner;

pub(crate) fn all() -> Vec<Reasoner> {
    vec![
        Reasoner::with_actions("rules", agent_tk_chunks::Rules::configure),
        Reasoner::new("network", agent_tk_network::Network::configure),
        Reasoner::with_actions("home", crate::home::configure),
    ]
}
