//! What every table that declares an action has in common.

use super::reading::Mistakes;
use super::values::Spanned;
use crate::internal::declaration::flaws_of_parameters;
use agent_tk::Parameter;
use agent_tk::internal::flaw_of_name;
use agent_tk::tst::internal::node_name;
use std::collections::BTreeSet;

/// Declares a table with an action's keys and its own. serde cannot flatten under `deny_unknown_fields`.
macro_rules! action_table {
    ($(#[$doc:meta])* struct $name:ident { $($own:tt)* }) => {
        $(#[$doc])*
        #[derive(serde::Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        #[serde(deny_unknown_fields)]
        pub(super) struct $name {
            /// The name that tasks use.
            pub action: Spanned<String>,
            $($own)*
            /// Whether it is safe to run again when a crash has left its outcome unknown.
            #[serde(default)]
            repeatable: bool,
            /// Actions with no resource in common may run at the same time.
            #[serde(default)]
            resources: Vec<String>,
            /// Locks that it shares with other agents, such as a lift.
            #[serde(default)]
            shared_locks: Vec<String>,
            /// What to do when the lease is lost, unless the task says.
            #[cfg_attr(feature = "schema", schemars(with = "Option<super::schema::OnLeaseLoss>"))]
            on_lease_loss: Option<agent_tk::tst::OnLeaseLoss>,
            /// Where it is, for people.
            room: Option<String>,
        }

        impl $name {
            fn declared(&self) -> agent_tk::Action {
                let action = agent_tk::Action::new(self.action.get_ref()).repeatable(self.repeatable);
                let mut action = action.resources(&self.resources).shared_locks(&self.shared_locks);
                (action.on_lease_loss, action.room) = (self.on_lease_loss, self.room.clone());
                action
            }
        }
    };
}

pub(super) use action_table;

/// Notes a name that no action may have, or that is one of `taken`, which it joins.
pub(super) fn check_name(name: &Spanned<String>, taken: &mut BTreeSet<String>, mistakes: &mut Mistakes<'_>) {
    let folded = node_name(name.get_ref());
    if let Some(flaw) = flaw_of_name(&folded) {
        mistakes.add(name.span(), flaw);
    } else if !taken.insert(folded.clone()) {
        mistakes.add(name.span(), format!("this agent already has an action `{folded}`"));
    }
}

pub(super) fn check_parameters(parameters: &[Spanned<Parameter>], mistakes: &mut Mistakes<'_>) {
    for (index, flaw) in flaws_of_parameters(parameters.iter().map(|it| it.get_ref())) {
        mistakes.add(parameters[index].span(), flaw);
    }
}
