//! The kinds of vehicle: the keys that each has, and where its driver comes from.

use super::VehicleEntry;
use crate::fleet::device::kind_among;
use crate::fleet::reading::Mistakes;
use crate::fleet::values::Spanned;
use crate::vehicle::Driver;
use std::{ops::Range, path::Path, sync::Arc};

pub(super) const SIMULATED: &str = "simulated";
pub(super) const NAMES: [&str; 4] = [SIMULATED, "vda5050", "program", "mavlink"];
const REAL: &[&str] = NAMES.split_at(1).1;

/// A mistake, with the place of its key. One with none is the table's.
pub(super) type Fault = (Option<Range<usize>>, String);

/// A key that only some kinds have: its name, its place if it is given, and those kinds.
type OwnKey = (&'static str, Option<Range<usize>>, &'static [&'static str]);

impl VehicleEntry {
    fn own_keys(&self) -> Vec<OwnKey> {
        fn given<T>(value: &Option<Spanned<T>>) -> Option<Range<usize>> {
            value.as_ref().map(|value| value.span())
        }
        vec![
            ("battery", given(&self.battery), &[SIMULATED]),
            ("time_scale", given(&self.time_scale), &[SIMULATED]),
            ("tolerance", given(&self.tolerance), REAL),
            ("silent_after", given(&self.silent_after), REAL),
            ("topic", given(&self.topic), &["vda5050"]),
            ("version", given(&self.version), &["vda5050"]),
            ("broker", given(&self.broker), &["vda5050"]),
            ("map_id", given(&self.map_id), &["vda5050"]),
            ("maps", given(&self.maps), &["vda5050"]),
            ("pick", given(&self.pick), &["vda5050"]),
            ("drop", given(&self.drop), &["vda5050"]),
            ("ignore_loads", given(&self.ignore_loads), &["vda5050"]),
            ("strict", given(&self.strict), &["vda5050"]),
            ("run", given(&self.run), &["program"]),
            ("url", given(&self.url), &["mavlink"]),
            ("cruise_height", given(&self.cruise_height), &["mavlink"]),
            ("hover_for", given(&self.hover_for), &["mavlink"]),
            ("system_id", given(&self.system_id), &["mavlink"]),
            ("station_id", given(&self.station_id), &["mavlink"]),
            ("attended", given(&self.attended), &["mavlink"]),
        ]
    }

    fn kind(&self) -> Result<&'static str, Fault> {
        let Some(kind) = &self.kind else { return Ok(SIMULATED) };
        kind_among(kind.get_ref(), &NAMES).map_err(|cause| (Some(kind.span()), cause))
    }

    pub fn is_real(&self) -> bool {
        !matches!(self.kind(), Ok(SIMULATED))
    }

    pub(super) fn check_kind(&self, folder: &Path, table: &Range<usize>, mistakes: &mut Mistakes<'_>) {
        for (key, span, kinds) in self.own_keys() {
            if let (Some(span), Ok(kind)) = (span, self.kind())
                && !kinds.contains(&kind)
            {
                let kinds = Vec::from_iter(kinds.iter().map(|kind| format!("\"{kind}\""))).join(" or ");
                mistakes.add(span, format!("`{key}` needs `kind` to be {kinds}, and this vehicle's is \"{kind}\""));
            }
        }
        if let Err((span, cause)) = self.driver(folder) {
            mistakes.add(span.unwrap_or_else(|| table.clone()), cause);
        }
    }

    /// Checks a kind's own keys and makes its driver, which opens and starts nothing. The simulated kind has none.
    pub(super) fn driver(&self, folder: &Path) -> Result<Option<Arc<dyn Driver>>, Fault> {
        let make = match self.kind()? {
            SIMULATED => return Ok(None),
            #[cfg(feature = "vda5050")]
            "vda5050" => super::vda5050::make,
            "program" => super::program::make,
            #[cfg(feature = "mavlink")]
            "mavlink" => super::mavlink::make,
            kind => {
                let cause =
                    format!("this build has no driver for the kind \"{kind}\"; build it with `--features {kind}`");
                return Err((self.kind.as_ref().map(|it| it.span()), cause));
            }
        };
        make(self, folder).map(Some)
    }
}
