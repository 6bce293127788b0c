//! What every table that declares an action has in common.

use super::reading::Mistakes;
use super::values::Spanned;
use agent_tk::Parameter;
use agent_tk::tst::internal::{BUILT_IN, node_name};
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

/// Notes a name that is empty, built in, or one of `taken`, which it joins.
pub(super) fn check_name(name: &Spanned<String>, taken: &mut BTreeSet<String>, mistakes: &mut Mistakes<'_>) {
    let folded = node_name(name.get_ref());
    if !(1..=256).contains(&folded.len()) {
        mistakes.add(name.span(), "an action's name is 1 to 256 bytes long");
    } else if BUILT_IN.contains(&folded.as_str()) {
        mistakes.add(name.span(), format!("`{folded}` is built in; give the action another name"));
    } else if !taken.insert(folded.clone()) {
        mistakes.add(name.span(), format!("this agent already has an action `{folded}`"));
    }
}

/// Notes limits that no value could meet, and so would have the agent decline every task.
pub(super) fn check_parameters(parameters: &[Spanned<Parameter>], mistakes: &mut Mistakes<'_>) {
    let mut names = BTreeSet::new();
    for spanned in parameters {
        let Parameter { name, min, max, one_of, .. } = spanned.get_ref();
        let cause = match [*min, *max] {
            _ if name.trim().is_empty() => "a parameter needs a `name`".into(),
            _ if !names.insert(name.to_lowercase()) => format!("the parameter `{name}` is declared twice"),
            bounds if bounds.iter().flatten().any(|bound| !bound.is_finite()) => {
                format!("the limits of `{name}` must be finite")
            }
            [Some(min), Some(max)] if min > max => format!("the `min` of `{name}` is above its `max`"),
            [Some(_), _] | [_, Some(_)] if !one_of.is_empty() => {
                format!("`{name}` is a number with `min` and `max`, or a word with `one_of`, not both")
            }
            _ => continue,
        };
        mistakes.add(spanned.span(), cause);
    }
}
